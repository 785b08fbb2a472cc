"""Plots the first table of docs/performance.md as docs/speed.png. It needs Matplotlib."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
UNITS = {"s": 1.0, "ms": 1e-3}


def seconds(cell: str) -> float:
    number, unit = cell.split()
    return float(number) * UNITS[unit]


def rows_with_peers() -> list[dict[str, str]]:
    table = (DOCS / "performance.md").read_text(encoding="utf-8").split("\n\n|")[1].split("\n\n")[0]
    head, _, *lines = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    rows = [dict(zip(head, line, strict=True)) for line in lines]
    return [row for row in rows if row["Its time"]]


def main() -> None:
    rows, figure = rows_with_peers(), Figure(figsize=(9, 5.5), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows):
        theirs = seconds(row["Its time"])
        lead, peer = theirs / seconds(row["CUDA, or CPU"]), row["Fastest peer"].split()[0].rstrip(",")
        colour = "tab:orange" if row["Workload"].startswith("CPU") else "tab:blue"
        axes.barh(place, lead - 1, left=1, color=colour, height=0.6)
        most = theirs / seconds(row["Floor"]) if row["Floor"] else lead
        if row["Floor"]:
            axes.plot(most, place, "k|", markersize=12, label=None if place else "at the floor")
        axes.text(
            1.08 * most, place, f"{lead:.{2 if lead < 2 else 1 if lead < 10 else 0}f} x {peer}", va="center"
        )
    axes.set_yticks(range(len(rows)), [row["Workload"] for row in rows])
    axes.set(xscale="log", xlim=(1, 3000), xlabel="Times the speed of the fastest peer")
    axes.set_title("kalpha on an H100 (blue) and on two CPU cores (orange)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.legend(loc="upper right")
    figure.savefig(DOCS / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
