"""Commands for Prefect's UI and the scheduled rerun."""

from typing import Annotated

from typer import Option

from fairsay.cli import flags


def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 4200,
    workspace: flags.Workspace = None,
    data: flags.Data = None,
    models_file: flags.ModelsFile = None,
) -> None:
    """Start Prefect's server and UI on loopback, and serve the deployments `study`, `check`, `train` and `watch`."""
    from fairsay.deployments.serve import serve
    from fairsay.tasks.ingest.sources import data_folder
    from fairsay.tasks.models.config import config_path
    from fairsay.tasks.store.workspace import Workspace

    serve(Workspace.open(workspace), data_folder(data), config_path(models_file), port)


def watch(workspace: flags.Workspace = None, data: flags.Data = None, models_file: flags.ModelsFile = None) -> None:
    """Run one tick of `watch` now: what models.toml says, for the models and files that are new or changed."""
    from fairsay.deployments.session import prefect_api
    from fairsay.tasks.models.config import config_path
    from fairsay.tasks.store.workspace import Workspace
    from fairsay.tasks.watch.settings import WatchSettings

    WatchSettings.read(config_path(models_file))  # A mistake is refused before Prefect starts.
    store = Workspace.open(workspace)
    with prefect_api(store):
        from fairsay.flows.watch import watch

        watch(str(store.root), str(data or ""), str(models_file or ""))
