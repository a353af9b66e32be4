"""The deployments' forms. Each is the JSON Schema of a flow's options, with this user's names to choose from."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentUpdate

from fairsay.core.errors import FairsayError
from fairsay.deployments.offers import find_offers
from fairsay.plan.deployed import AuditOptions, CheckOptions, TrainOptions
from fairsay.plan.options import RunOptions
from fairsay.store.workspace import Workspace

log = logging.getLogger(__name__)

Schema = dict[str, Any]
Offers = Mapping[str, list[str]]

FORMS: dict[str, type[RunOptions]] = {
    "study": RunOptions,
    "check": CheckOptions,
    "audit": AuditOptions,
    "train": TrainOptions,
}
_KIND_OF_NAME = {
    **dict.fromkeys(["models", "decider", "explainer"], "model"),
    **dict.fromkeys(["checkers", "escalate", "teacher", "from_"], "checker"),
    "corpora": "corpus",
    "questions": "questions",
    "strategies": "strategy",
}
_TYPED = {"title": "Type, one a line", "type": "string"}
_AS_JSON = {"title": "JSON", "items": {"type": "string", "pattern": r"\S"}}  # What scripts send.
_FOR_LABELS = ("label_column", "unacceptable", "reason_columns", "spans_column")


class Forms:
    """Keeps the forms of some deployments up to date with models.toml and the workspace."""

    def __init__(self, deployments: Mapping[str, UUID], workspace: Workspace, models_file: Path | None) -> None:
        self._deployments = deployments
        self._workspace = workspace
        self._models_file = models_file
        self._offers: Offers = {}
        self._problem = ""

    def refresh(self) -> None:
        """Send the forms to the server, if there is anything new to offer."""
        try:
            offers = find_offers(self._workspace, self._models_file)
            if offers != self._offers:
                self._send(offers)
            self._offers, self._problem = offers, ""
        except (FairsayError, OSError, httpx.HTTPError) as error:  # An edit in progress must not stop the runs.
            if str(error) != self._problem:
                log.warning("The forms stay as they are. %s", error)
            self._problem = str(error)

    def _send(self, offers: Offers) -> None:
        with get_client(sync_client=True) as client:
            for flow, deployment in self._deployments.items():
                update = {"parameter_openapi_schema": form(flow, offers), "enforce_parameter_schema": True}
                client.update_deployment(deployment, DeploymentUpdate.model_validate(update))


def form(flow: str, offers: Offers) -> Schema:
    """Build a flow's form. The server checks what is submitted against it."""
    schema = FORMS[flow].model_json_schema(ref_template="#/definitions/{model}")
    definitions = schema.pop("$defs")
    for definition in definitions.values():
        definition["properties"] = {name: _blank(field) for name, field in definition["properties"].items()}
    if flow == "check":  # It reads no labels, so it offers no field for them. A script may still send one.
        layout = definitions["Layout"]
        layout["properties"] = {name: field for name, field in layout["properties"].items() if name not in _FOR_LABELS}
        del layout["additionalProperties"]
    if flow == "audit":
        layout = definitions["Layout"]
        layout["properties"] = {name: layout["properties"][name] for name in AuditOptions.LAYOUT}
    schema["properties"] = {
        name: _field(name, schema["properties"][name], offers) | {"position": position}
        for position, name in enumerate(FORMS[flow].FORM)
    }
    schema["description"] = schema["description"].partition("\n")[0]
    required = ["options"] if schema.get("required") else []
    return {"type": "object", "properties": {"options": schema}, "required": required, "definitions": definitions}


def _field(name: str, declared: Schema, offers: Offers) -> Schema:
    field = _blank(declared)
    if name == "study":
        return field | {"enum": offers["study"]}
    if name == "prompts":
        several = {"title": "Several", "type": "array", "items": {"type": "string"}}
        return _untyped(field) | {"anyOf": [{"title": "One", "type": "string"}, several]}
    if name in ("only", "thresholds"):
        return _untyped(field) | {"anyOf": [_TYPED, _AS_JSON]}
    if name not in _KIND_OF_NAME:
        return field
    choices = {"enum": offers[_KIND_OF_NAME[name]]}
    # The form shows a value under the first tab of its type, so no two tabs have the same.
    if field["type"] == "string":
        return _untyped(field) | {"anyOf": [{"title": "Choose"} | choices, {"title": "Type", "type": "string"}]}
    choose = {"title": "Choose", "type": "array", "items": {"type": "string"} | choices}
    return _untyped(field) | {"anyOf": [choose, _TYPED, _AS_JSON], "pattern": r"\S"}


def _blank(field: Schema) -> Schema:
    """Take a field's default away. The form would send it as if it were given, and so override a named study."""
    return {key: value for key, value in field.items() if key != "default"}


def _untyped(field: Schema) -> Schema:
    return {key: value for key, value in field.items() if key not in ("type", "items")}
