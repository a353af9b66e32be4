"""One Prefect flow a file. Flows only wire tasks together."""
