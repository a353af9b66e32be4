"""Heads, which make a judgement of a chain's last reply, or of other checkers' judgements."""
