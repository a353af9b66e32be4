"""Splitting a long text into the sentences or paragraphs that are judged one by one."""
