"""Results for people: tables, figures, the HTML report and Prefect artifacts."""
