"""A plan as a table for people."""

from tabulate import tabulate

from ..model.plan import Plan


def explain(plan: Plan) -> str:
    """Each choice under the name of the option that overrules it, with its value and its reason."""
    per_structure = ", ".join(f"{name} {count}" for name, count in plan.clean_up.pieces_per_structure.items())
    values = {
        "normalisation": plan.normalisation if plan.task.is_volume else None,
        "pixel_mm": plan.pixel_mm,
        "longest_side": plan.longest_side,
        "patch": plan.patch,
        "context_mm": plan.context_mm,
        "locate": str(plan.search.way != "whole").lower(),
        "smooth_mm": plan.clean_up.smooth_mm,
        "pieces": f"{plan.clean_up.pieces or 'all'}{f' ({per_structure})' if per_structure else ''}",
        "epochs": plan.training.epochs if plan.training else None,
    }
    rows = [
        (name, value, plan.reasons[name])
        for name, value in values.items()
        if name in plan.reasons and value is not None
    ]
    return f"Plan:\n{tabulate(rows, ('option', 'value', 'reason'), disable_numparse=True)}"
