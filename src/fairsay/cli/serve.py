"""Commands that serve: a checker, Prefect's UI, and the scheduled rerun."""

from typing import Annotated

from typer import Option

from fairsay.cli import flags
from fairsay.core.vocabulary import Explain
from fairsay.plan.options import CHECKER_OPTIONS, RunOptions
from fairsay.service.settings import HOST, MAX_QUEUE, PORT, Settings


@flags.with_options(*CHECKER_OPTIONS)
def serve(
    options: RunOptions,
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs --api-key-env.")] = HOST,
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 takes any free port.")] = PORT,
    api_key_env: Annotated[
        str | None, Option(help="The environment variable that holds the key which clients must send.")
    ] = None,
    max_queue: Annotated[
        int, Option(min=1, help="How many requests may be accepted and unanswered. Further ones get the status 429.")
    ] = MAX_QUEUE,
    explain: Annotated[Explain, Option(help="Which verdicts /v1/check explains if a request does not say.")] = "none",
    explainer: Annotated[
        str | None, Option(help="The model that explains them, loaded at the start. [default: the checker's]")
    ] = None,
) -> None:
    """Serve a checker over HTTP, at /v1/check and at OpenAI's /v1/moderations."""
    from fairsay.service import server

    settings = Settings.of(
        host=host, port=port, api_key_env=api_key_env, max_queue=max_queue, explain=explain, explainer=explainer
    )
    server.serve(options, settings)


def ui(
    port: Annotated[int, Option(min=1, max=65535)] = 4200,
    workspace: flags.Workspace = None,
    data: flags.Data = None,
    models_file: flags.ModelsFile = None,
) -> None:
    """Start Prefect's server and UI on loopback, and serve `study`, `check`, `audit`, `train` and `watch`."""
    from fairsay.deployments.serve import serve
    from fairsay.models.config import config_path
    from fairsay.plan.sources import data_folder
    from fairsay.store.workspace import Workspace

    serve(Workspace.open(workspace), data_folder(data), config_path(models_file), port)


def watch(workspace: flags.Workspace = None, data: flags.Data = None, models_file: flags.ModelsFile = None) -> None:
    """Measure new models and check new files once, as the [watch] table of models.toml says."""
    from fairsay.deployments.session import prefect_api
    from fairsay.models.config import config_path
    from fairsay.store.workspace import Workspace
    from fairsay.tasks.watch.settings import WatchSettings

    WatchSettings.read(config_path(models_file))  # A mistake is refused before Prefect starts.
    store = Workspace.open(workspace)
    with prefect_api(store):
        from fairsay.flows.watch import watch

        watch(str(store.root), str(data or ""), str(models_file or ""))
