import shutil
import sys
import tempfile
from pathlib import Path

import click

from tests.drill import drill

DATABASES = ("sqlite", "postgres")


@click.command()
@click.option("--database", "databases", type=click.Choice(DATABASES), multiple=True, default=DATABASES)
@click.option("--seed", "seeds", type=int, multiple=True, default=[1])
@click.option("--seconds", type=click.IntRange(0, 3600), default=270, help="Of faults, for each database and seed.")
def main(databases, seeds, seconds):
    """Break a throwaway installation under load, and audit it from outside."""
    for database in databases:
        for seed in seeds:
            folder = Path(tempfile.mkdtemp(prefix="jobhost-drill-"))
            print(f"{database}, seed {seed}, in {folder}")
            if broken := drill.run(folder, database, seed, seconds):
                sys.exit("\n".join([*broken[:50], f"FAILED. The logs are in {folder}."]))
            shutil.rmtree(folder)
            print("Passed.\n")


main()
