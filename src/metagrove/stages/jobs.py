"""The jobs of a plan, each with its slice of the plan and a key for all that it depends on."""

from dataclasses import dataclass
from functools import cached_property

from metagrove.audit.deviations import resolved
from metagrove.audit.manifest import provenance, versions
from metagrove.audit.registration import Registration
from metagrove.plan.review import Plan
from metagrove.records import FORMAT, Record, digest_of
from metagrove.stages.sources import source_digest


@dataclass(frozen=True, eq=False)
class Job:
    name: str  # also of its log and its receipt
    stage: str  # its script
    settings: Record
    needs: tuple["Job", ...] = ()
    batched: tuple[str, ...] = ()  # the stages that a cluster runs for it in batches

    @property
    def kernels(self) -> tuple[str, ...]:
        """The packages whose compiled code the job calls."""
        if self.stage == "detectable" or (self.stage == "simulate" and self.settings["tree"]):
            return ("models", "trees")
        return {"baseline": ("models",), "simulate": ("models",), "tree": ("trees",)}.get(
            self.stage, ()
        )

    @cached_property
    def key(self) -> str:
        """Equal keys give equal bytes. Cores, batches, folders and times play no part."""
        code = [source_digest(stage) for stage in (self.stage, *self.batched)]
        return digest_of([self.settings, code, versions(), [job.key for job in self.needs]])


def plan_jobs(
    plan: Plan, data: dict[str, str | None], frozen: Registration | None, printed: dict[str, str]
) -> list[Job]:
    """Each job after those it needs. `data` has the sheets' digests, `printed` the versions."""
    run = resolved(plan)
    jobs: list[Job] = []
    for name, review in run["reviews"].items():
        heading = {
            "format": FORMAT,
            "name": name,
            "title": review["title"],
            "measure": plan.reviews[name].measure,
            "seed": plan.seed,
            "plan": review,
            "versions": printed,
            "data": {"file": review["data"], "sha256": data[review["data"]]},
            "preregistration": frozen and frozen.of_review(run, name),
        }
        jobs += _review_jobs(heading, plan.reviews[name].sheet_plan().model_dump(mode="json"))
    for name, simulation in run["simulations"].items():
        heading = {
            "name": name,
            "title": simulation["title"],
            "settings": simulation,
            "versions": printed,
            "preregistration": frozen and frozen.of_simulation(run, name),
        }
        design = _seeded(simulation | {"title": None}, plan.seed)
        power = Job(f"simulations/{name}/simulate", "simulate", design, batched=("simulate_batch",))
        jobs += [power, Job(f"simulations/{name}/report", "report_simulation", heading, (power,))]
    return [*jobs, Job("manifest", "manifest", provenance(run, data, frozen), tuple(jobs))]


def _review_jobs(heading: Record, sheet: Record) -> list[Job]:
    name, review = heading["name"], heading["plan"]
    moderators = {"moderators": list(review["moderators"])}
    validate = Job(f"{name}/validate", "validate", {"sheet": sheet, **heading["data"]})
    effects = Job(f"{name}/effects", "effects", {"sheet": sheet}, (validate,))
    baseline = {**moderators, "baseline": review["baseline"], "measure": heading["measure"]}
    fits = [Job(f"{name}/baseline", "baseline", baseline, (effects,))]
    for tree, settings in review["trees"].items():
        growing = {**moderators, "tree": _seeded(settings, heading["seed"])}
        fit = Job(f"{name}/trees/{tree}/fit", "tree", growing, (effects,), ("search", "follow_up"))
        planting = {**growing, "detectable": review["detectable"]}
        fits += [
            fit,
            Job(f"{name}/trees/{tree}/detectable", "detectable", planting, (effects, fit)),
        ]
    results = Job(f"{name}/results", "results", heading, (effects, *fits))
    tables = Job(f"{name}/export", "export", {}, (effects,))
    report = Job(f"{name}/report", "report_review", {}, (effects, results))
    return [validate, effects, tables, *fits, results, report]


def _seeded(settings: Record, seed: int) -> Record:
    return settings | {"seed": seed} if settings["seed"] is None else settings
