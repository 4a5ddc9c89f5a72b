"""What a tree that is not supported could have detected."""

from pathlib import Path

from metagrove.records import Record, read_json, write_json


def find_detectable(settings: Record, effects: str, tree: str, threads: int, output: Path) -> None:
    if read_json(tree)["supported"] or settings["detectable"]["simulations"] == 0:
        write_json(output, None)
        return
    # Imported late: most of a second, which a supported tree need not pay.
    from metagrove.plan.simulation import DetectableSettings
    from metagrove.plan.tree import TreeSettings
    from metagrove.simulation import detectable_effect
    from metagrove.stages.frames import read_frame

    found = detectable_effect(
        read_frame(effects),
        settings["moderators"],
        TreeSettings.checked(settings["tree"]),
        DetectableSettings.checked(settings["detectable"]),
        settings["tree"]["seed"],
        threads,
    )
    write_json(output, found)
