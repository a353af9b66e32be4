-- One row per checker. `variant` tells apart those with the same model, strategy and head.
select
    checker_id,
    model,
    strategy,
    head,
    concat_ws(
        ', ',
        if(traces > 1, traces || ' traces', null),
        if(count(distinct nli_model) over alike > 1, nli_model, null),
        if(count(distinct answer) over alike > 1, answer, null),
        if(count(distinct wording) over alike > 1, 'wording ' || wording || ' (' || pack || ')', null),
        if(count(distinct identity) over alike > 1, 'identity ' || identity, null),
        if(count(distinct temperature) over sampled_alike > 1, 'temperature ' || temperature, null),
        if(count(distinct max_tokens) over alike > 1, max_tokens || ' tokens', null),
        if(gives_reasons, 'reasons', null),
        'fresh ' || fresh,
        'repeat ' || repeat
    ) as variant,
    kind,
    traces,
    temperature,
    max_tokens,
    answer,
    pack,
    wording,
    identity,
    nli_model,
    ablation_of,
    steps::json as steps,
    coalesce(repeat, 1) as repeat,
    fresh,
    coalesce(gives_reasons, false) as gives_reasons
from stored.shown_checkers
window
    alike as (partition by model, strategy, head),
    sampled_alike as (partition by model, strategy, head, traces)
order by model, strategy, head, checker_id
