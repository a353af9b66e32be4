-- One row per checker, item, trace and parser, with each step's reply and the parts parsed from them.
select
    traces.checker_id,
    checkers.model,
    traces.corpus,
    checkers.strategy,
    checkers.head,
    traces.parser,
    traces.item_id,
    traces.trace,
    items.text,
    items.gold,
    traces.replies[1] as reply_1,
    traces.replies[2] as reply_2,
    traces.replies[3] as reply_3,
    traces.summary,
    traces.category,
    traces.fact,
    traces.explanation,
    traces.analysis_verdict,
    traces.verdict,
    traces.outcome,
    traces.score,
    traces.error,
    traces.departures,
    traces.call_keys
from stored.traces as traces
inner join stored.shown_checkers as checkers on traces.checker_id = checkers.checker_id
inner join items on traces.corpus = items.corpus and traces.item_id = items.item_id
