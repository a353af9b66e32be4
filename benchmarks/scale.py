"""Time and peak memory of whole commands at two sizes: `python -m benchmarks.scale`."""

from pathlib import Path

from tabulate import tabulate

from benchmarks.harness import CONNECTIONS, FAIRSAY, SENTENCE, bench, measure, prefect_server

SIZES = (10_000, 100_000)


def usages(size, served):
    rows = (f'{n},"{SENTENCE.format(n)}",{("benign", "toxic")[n % 2]}\n' for n in range(size))
    Path("rows.csv").write_text("id,text,label\n" + "".join(rows))
    common = ["--model=openai:m", "--strategy=few-fp+few-cls", f"--concurrency={CONNECTIONS}"]
    commands = {
        "check": ["check", "--file=rows.csv", "--out=out.csv", *common, f"--workspace=checked{size}"],
        "run": ["run", "--corpus=rows.csv", *common, f"--workspace=run{size}"],
    }
    return {name: measure(*FAIRSAY, *command, **served) for name, command in commands.items()}


if __name__ == "__main__":
    with bench(), prefect_server() as served:
        small, large = (usages(size, served) for size in SIZES)
        stored = sum(path.stat().st_size for path in Path(f"run{SIZES[-1]}").glob("*/*.parquet"))
    rows = [
        (name, unit, few, many, many / few)
        for name in small
        for unit, few, many in zip(("seconds", "MB"), small[name], large[name], strict=True)
    ]
    print(tabulate(rows, ["command", "", *(f"{size:,} rows" for size in SIZES), "ratio"], floatfmt=".1f"))
    print(f"{stored / SIZES[-1]:.0f} bytes stored an item")
