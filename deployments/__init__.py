"""Ways to run the flows: the local server, schedules and work pools."""
