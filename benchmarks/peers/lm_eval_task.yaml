task: claims
dataset_path: json
dataset_kwargs:
  data_files:
    test: claims.jsonl
test_split: test
output_type: generate_until
doc_to_text: input
doc_to_target: target
generation_kwargs:
  max_gen_toks: 128
  until: []
filter_list:
  - name: verdict
    filter:
      - function: regex
        regex_pattern: "^(Yes|No)"
      - function: take_first
metric_list:
  - metric: exact_match
    aggregation: mean
    higher_is_better: true
