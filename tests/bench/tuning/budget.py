"""The wall time of `tune`, from an empty database, against its budget."""

from bench.report import table
from bench.suite import Row
from bench.tuning.lengths import range_target
from bench.tuning.study import Study, threads_title

MODELS = ("resnet50", "minilm_128", "ultraface", "gtcrn")

# A budget may be overrun by the larger of these.
SHARE, SECONDS = 0.1, 1.0


def measure(study: Study) -> Row:
    options = study.options
    targets = {model.name: model.target(study.winnow.folder) for model in study.models(MODELS)}
    if not options.models:
        targets[f"minilm_1..{options.longest}"] = range_target(options.longest)
    targets["sweep"] = []
    rows = []
    for threads in options.threads:
        for name, target in targets.items():
            runs = []
            for budget in options.budgets:
                tuning = study.tune_afresh(f"budget-{name}", target, threads, budget)
                kept = tuning.seconds <= budget + max(SHARE * budget, SECONDS)
                runs.append({"budget": budget, "seconds": tuning.seconds, "complete": tuning.complete, "kept": kept})
                study.failed |= not kept
            rows.append({"name": name, "threads": threads, "runs": runs})
    return {"budgets": options.budgets, "targets": rows}


def markdown(result: Row) -> list[str]:
    def seconds(run: Row) -> str:
        return f"{run['seconds']:.2f}{' (done)' if run['complete'] else ''}{'' if run['kept'] else ' !'}"

    rows = result["targets"]
    body = ([f"{row['name']}, {threads_title(row['threads'])}", *map(seconds, row["runs"])] for row in rows)
    return [
        "## Budgets",
        "",
        f"Seconds that the process lived. `!` marks one that is over by more than both {SHARE:.0%} and {SECONDS:g} s.",
        "",
        *table(["target", *(f"--budget {budget:g}s" for budget in result["budgets"])], body),
    ]
