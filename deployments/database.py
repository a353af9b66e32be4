"""The SQLite database of the workspace's Prefect server."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from fairsay.core.atomic import atomically


def database_file(home: Path) -> Path:
    """Choose the database file. Prefect cannot open one that a later version made, so a downgrade gets a new one."""
    installed, version_file = metadata.version("prefect"), home / "version"
    newest = version_file.read_text() if version_file.exists() else ""
    if newest and Version(newest) > Version(installed):
        return home / f"prefect-{installed}.db"
    if newest != installed:
        version_file.write_text(installed)
    return home / "prefect.db"


def create_if_missing(path: Path) -> None:
    """Make a new database sooner than the server would. If that fails, the server makes it."""
    if not any(path.parent.glob(f"{path.name}*")):  # SQLite would apply a stray log to the new file.
        with suppress(Exception), atomically(path) as draft:
            migrate_in_memory(draft)


def migrate_in_memory(path: Path) -> None:
    """Run Prefect's migrations, and save the result. Its own driver hands each of their queries to another thread."""
    from alembic.migration import MigrationContext
    from alembic.operations import Operations
    from alembic.script import ScriptDirectory
    from prefect.server.database.orm_models import AioSqliteORMConfiguration, Base
    from sqlalchemy import create_engine

    versions = AioSqliteORMConfiguration().versions_dir
    scripts = ScriptDirectory(versions.parents[1], version_locations=[str(versions)])
    with create_engine("sqlite://").connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"target_metadata": Base.metadata, "transactional_ddl": True}
        )
        with Operations.context(context):
            for script in reversed(list(scripts.walk_revisions())):
                with context.begin_transaction():
                    script.module.upgrade()
        context.stamp(scripts, "head")
        connection.commit()
        connection.exec_driver_sql("vacuum into ?", (str(path),))
