"""Reads stored calls by today's rules. The stored rows themselves never change."""

import json
from collections.abc import Iterable, Iterator, Sequence

from fairsay.checkers.replies.outcomes import MORE_ROOM, reread
from fairsay.core.model import Model, ModelSpec
from fairsay.core.providers import ending
from fairsay.core.vocabulary import Reply, Request
from fairsay.store import database, rows
from fairsay.store.database import Connection
from fairsay.store.parts import SEED
from fairsay.store.workspace import Workspace

WANTED = {"key": "varchar", "is_generated": "boolean", "prefill": "varchar"}
_CORRECTIONS = dict.fromkeys(["key", "reply", "outcome", "choices", "error"], "varchar")
_CORRECTIONS |= {"made_at": "double", "needs_room": "boolean"}


def calls_of(model: Model, stores: Sequence[Workspace]) -> str:
    """Return SQL for a model's calls in these workspaces."""
    parts = [part.path for store in stores for part in store.parts("calls", f"{model.identity}-")]
    return database.read(stores[0].root / "calls" / SEED, *parts)


def stored_replies(stores: Sequence[Workspace], model: Model, requests: Iterable[Request]) -> dict[str, Reply]:
    """Return the stored reply, by key, to each of these requests that has one."""
    wanted = ({"key": each.key, "is_generated": each.max_tokens > 0, "prefill": each.prefill} for each in requests)
    with database.connect() as db:
        rows.load(db, "wanted", WANTED, wanted)
        load_stored(db, stores, model)
        found = db.sql("select key, outcome, reply, finish_reason, choices, error from stored where not ask_again")
        return {
            key: Reply(outcome, text or "", None, finish_reason, json.loads(choices or "[]"), error=error)
            for key, outcome, text, finish_reason, choices, error in found.fetchall()
        }


def load_stored(connection: Connection, stores: Sequence[Workspace], model: Model) -> None:
    """Make the table `stored`, with the reply that counts for each key in the table `wanted` that a store has.

    That is the key's first reply, unless its thinking was cut for want of room. Such a key has `ask_again` until
    it has a second reply, whatever that is, so it is never paid for a third time.
    """
    calls = calls_of(model, stores)
    rows.load(connection, "corrections", _CORRECTIONS, _corrections(connection, calls, model.spec))
    connection.execute(f"""
        create or replace table stored as
        select key, finish_reason, departures, corrections.error,
            coalesce(corrections.reply, calls.reply) as reply,
            coalesce(corrections.outcome, calls.outcome) as outcome,
            if(corrections.outcome is null, calls.choices, corrections.choices) as choices,
            needs_room is true and count(*) over (partition by key) = 1 as ask_again
        from {calls} as calls semi join wanted using (key) left join corrections using (key, made_at)
        qualify row_number() over (partition by key order by needs_room is true, made_at) = 1
    """)


def _corrections(connection: Connection, calls: str, spec: ModelSpec) -> Iterator[rows.Row]:
    # Only an in-process call has a rendered prompt, whose end may open the thinking.
    prompt = "''" if spec.backend == "openai" else "coalesce(right(request ->> 'prompt', 100), '')"
    query = f"""
        select key, made_at, outcome, reply, reasoning, finish_reason, choices, departures, prefill, {prompt} as prompt
        from {calls} as calls join (select distinct key, prefill from wanted where is_generated) using (key)
    """
    for call in rows.select(connection, query):
        finish_reason = spec.finish_reasons.get(call["finish_reason"], call["finish_reason"])
        stored = Reply(call["outcome"], call["reply"] or "", call["reasoning"], finish_reason)
        reply = reread(stored, prefill=call["prefill"], prompt=call["prompt"])
        if reply is stored and reply.outcome != "truncated":
            continue
        if call["choices"]:  # Decoding these takes longer than all the rest, so plain answers go without.
            stored.choices = json.loads(call["choices"])
            reply = reread(stored, prefill=call["prefill"], prompt=call["prompt"])
        yield {
            "key": call["key"],
            "made_at": call["made_at"],
            "reply": reply.text,
            "outcome": reply.outcome,
            "choices": json.dumps(reply.choices) if reply.choices else None,
            "error": reply.error,
            "needs_room": _needs_room(call, reply, spec),
        }


def _needs_room(call: rows.Row, reply: Reply, spec: ModelSpec) -> bool:
    """Tell whether the thinking left no answer, and a second call could get one."""
    if reply.outcome != "truncated":
        return False
    if ending(reply.finish_reason) != "length":
        # In process, the special token that closed the thinking may have been dropped, and would now be kept.
        return spec.backend != "openai" and call["outcome"] == "answered"
    return not spec.thinking_tokens and not any(MORE_ROOM in departure for departure in call["departures"] or [])
