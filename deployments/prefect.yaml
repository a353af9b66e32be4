# The same deployments as `fairsay ui` serves, for a work pool. docs/prefect.md has the commands.
# Workers need fairsay installed, and FAIRSAY_WORKSPACE, FAIRSAY_MODELS and any keys in their environment.
name: fairsay
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: .

deployments:
  - name: study
    entrypoint: fairsay.flows.study.study
    enforce_parameter_schema: false
    work_pool:
      name: fairsay

  - name: check
    entrypoint: fairsay.flows.check_files.check_files
    enforce_parameter_schema: false
    work_pool:
      name: fairsay

  - name: audit
    entrypoint: fairsay.flows.audit.audit
    enforce_parameter_schema: false
    work_pool:
      name: fairsay

  - name: train
    entrypoint: fairsay.flows.train.train
    enforce_parameter_schema: false
    work_pool:
      name: fairsay

  - name: watch
    entrypoint: fairsay.flows.watch.watch
    work_pool:
      name: fairsay
    schedules:
      - cron: "0 6 * * *"
