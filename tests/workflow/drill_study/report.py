def report(task):
    rows = [f"{name},{run.record['metrics']['total']:.0f}\n" for name, run in task.inputs.items()]
    (task.folder / "t.csv").write_text("".join(rows))
    task.notes["caption"] = "Totals."
