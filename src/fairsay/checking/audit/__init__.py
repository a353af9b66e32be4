"""`audit`: models answer questions, and a checker judges what they write."""
