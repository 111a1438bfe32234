"""Each model untuned, tuned within a budget, tuned exhaustively, on the sweep's rules, and with reproducible bits."""

from bench.report import table
from bench.suite import Row
from bench.tuning.ratios import LEGEND, Ratio, cell
from bench.tuning.study import Entrant, Study, Tuning, geometric_means, say, threads_title
from testkit.models import TIMED_MODELS, Model

OPTIONAL = ("exhaustive", "swept", "reproducible")

# The most that each ratio of times may be: on any model, and as the geometric mean over all.
LIMITS = {
    "twin / untuned": None,
    "tuned / untuned": 1.0,
    "tuned / exhaustive": 1.02,
    "swept / untuned": 1.0,
    "swept / tuned": None,
    "reproducible / tuned": 2.0,
}
MEAN_LIMITS = LIMITS | {"swept / tuned": 1.05}


def _race(study: Study, model: Model, threads: int, sweep: Tuning | None) -> tuple[Row, dict[str, Ratio]]:
    options, target = study.options, model.target(study.winnow.folder)
    tunings = {"tuned": study.tune(model.name, target, threads, options.budget)}
    if "exhaustive" in options.entrants:
        words = [*target, "--exhaustive"]
        tunings["exhaustive"] = study.tune(f"{model.name}-exhaustive", words, threads, options.exhaustive_budget)
    entrants = {"untuned": Entrant(), "twin": Entrant()} | {name: Entrant(t.database) for name, t in tunings.items()}
    if "reproducible" in options.entrants:
        entrants["reproducible"] = Entrant(numerics="reproducible")
    sources = None
    if sweep:
        entrants["swept"] = Entrant(sweep.database)
        words = [*target, "--threads", threads, "--db", sweep.database, "--time", "1ms"]
        sources = study.report(model.name, "bench", *words).get("sources")
    race = study.race(model, threads, entrants)
    ratios = study.ratios(race, LIMITS)
    row: Row = {
        "name": model.name,
        "median_us": {name: race.median(name) * 1e6 for name in race.seconds},
        "ratios": study.judge(ratios, LIMITS),
        "tunings": {name: {"seconds": t.seconds, "complete": t.complete} for name, t in tunings.items()},
        "swept_sources": sources,
    }
    say("; ".join(f"{name} {cell(ratio)}" for name, ratio in row["ratios"].items()))
    return row, ratios


def measure(study: Study) -> Row:
    models, results = study.models(name for name in TIMED_MODELS if name != "mnist"), []
    for threads in study.options.threads:
        swept = "swept" in study.options.entrants
        sweep = study.tune("sweep", [], threads, study.options.sweep_budget) if swept else None
        raced = [_race(study, model, threads, sweep) for model in models]
        results.append(
            {
                "threads": threads,
                "sweep_seconds": sweep and sweep.seconds,
                "models": [row for row, _ in raced],
                "geometric_means": study.judge(geometric_means([ratios for _, ratios in raced]), MEAN_LIMITS),
            }
        )
    return {"budget": study.options.budget, "by_threads": results}


def _times(row: Row) -> list[str]:
    def seconds(tuning: Row | None) -> str:
        return f"{tuning['seconds']:.1f}{'' if tuning['complete'] else ' (cut short)'}" if tuning else "-"

    medians, sources = row["median_us"], row["swept_sources"] or {}
    return [
        row["name"],
        *(f"{medians[name] / 1e3:#.4g}" if name in medians else "-" for name in ("untuned", "tuned")),
        *(seconds(row["tunings"].get(name)) for name in ("tuned", "exhaustive")),
        ", ".join(f"{count} {source}" for source, count in sources.items() if count) or "-",
    ]


def markdown(result: Row) -> list[str]:
    lines = []
    for part in result["by_threads"]:
        means = part["geometric_means"]
        names = [name for name in LIMITS if name in means]
        body = [[row["name"], *(cell(row["ratios"].get(name)) for name in names)] for row in part["models"]]
        body.append(["geometric mean", *(cell(means[name]) for name in names)])
        body.append(["limit", *(f"{limit:.2f}" if (limit := MEAN_LIMITS[name]) else "-" for name in names)])
        sweep = f", and the sweep took {part['sweep_seconds']:.0f} s" if part["sweep_seconds"] else ""
        lines += [f"## Models on {threads_title(part['threads'])}", ""]
        lines += [f"Ratios of times. `twin` is untuned too, `tuned` had a budget of {result['budget']:g} s{sweep}."]
        lines += [LEGEND, "", *table(["model", *names], body)]
        header = ["model", "untuned, ms", "tuned, ms", "tuning, s", "exhaustive, s", "plans after the sweep"]
        lines += table(header, map(_times, part["models"]))
    return lines
