"""What Snakemake's documentation promises of any workflow."""

import shutil
import zipfile

import jsonschema
import pytest
import yaml

from metagrove.stages.config_schema import config_schema

SMALL = """
reviews:
  small: {data: data/raw/sheet.csv, study: null, effect: {measure: GEN, yi: y, vi: v}}
"""
ROWS = "y,v,blind\n0.1,0.04,no\n0.3,0.05,no\n0.2,0.03,yes\n"
EFFECTS = "data/processed/small/effects.csv"


@pytest.fixture
def small(empty):
    (empty / "config").mkdir()
    (empty / "config/config.yaml").write_text(SMALL)
    (empty / "data/raw").mkdir(parents=True)
    (empty / "data/raw/sheet.csv").write_text(ROWS)
    return empty


@pytest.fixture
def own(empty, repository):
    """Writes the user's Snakefile, in which OURS stands for the path of metagrove's."""

    def write(text):
        (empty / "Snakefile").write_text(text.replace("OURS", str(repository / "Snakefile")))
        return {"snakefile": empty / "Snakefile"}

    shutil.copytree(repository / "profiles", empty / "profiles")
    return write


def rows(file):
    return len(file.read_text().splitlines()) - 1


def test_the_graph_is_the_stages(continued, capfd):
    continued.snakemake("--rulegraph", "mermaid-js")
    graph = [line.strip() for line in capfd.readouterr().out.splitlines()]
    names = dict(line.rstrip("]").split("[") for line in graph if line.endswith("]"))
    edges = {tuple(names[end] for end in line.split(" --> ")) for line in graph if "-->" in line}
    assert {edge for edge in edges if edge[1] in ("effects", "baseline", "report_review")} == {
        ("validate", "effects"),
        ("effects", "baseline"),
        *((stage, "report_review") for stage in ("effects", "baseline", "tree")),
    }


def test_the_summary_has_the_sheet_and_what_is_pending(continued, capfd):
    continued.snakemake("--detailed-summary")
    summary = capfd.readouterr().out
    assert continued.sheet in summary and "update pending" not in summary
    continued.edit_plan("replicates: 12", "replicates: 13")
    continued.snakemake("--summary")
    pending = [line for line in capfd.readouterr().out.splitlines() if "update pending" in line]
    assert any(line.startswith("reports/trial/results.json") for line in pending)
    assert not any("effects.csv" in line for line in pending)


def test_the_report_never_pairs_old_results_with_a_new_plan(continued, capfd):
    continued.edit_plan("replicates: 12", "replicates: 13")
    with pytest.raises(AssertionError):
        continued.snakemake("--report", continued / "report.zip")
    assert "marked for report but does not exist" in capfd.readouterr().err
    continued.edit_plan("replicates: 13", "replicates: 12")
    continued.snakemake("--report", continued / "report.zip")
    with zipfile.ZipFile(continued / "report.zip") as archive:
        (file,) = (name for name in archive.namelist() if name.endswith("results.json"))
        assert archive.read(file) == (continued / "reports/trial/results.json").read_bytes()


def test_snakemake_finds_no_lint(continued):
    assert not continued.snakemake("--lint")


def test_a_run_can_stop_after_its_first_stage(small):
    assert small.snakemake("--until", "validate") == {"validate"}
    assert small.snakemake(EFFECTS) == {"effects", "export"}


def test_a_multiverse_is_spread_over_batches_that_change_no_result(small):
    rho = ", ".join(f"r{rho}: {{rho: 0.{rho}}}" for rho in range(10, 21))
    level = ", ".join(f"l{level}: {{baseline: {{level: {level}}}}}" for level in range(80, 90))
    multiverse = f"multiverse: {{rho: {{{rho}}}, level: {{{level}}}}}"
    small.edit_plan("study: null", f"study: null, {multiverse}")
    small.snakemake("--config", "batches=8")
    assert len([*small.path.glob("data/processed/_work/small/multiverse-*")]) == 2
    in_two = small.digests()
    assert not small.due("--cores", 1)
    small.snakemake("--cores", 1, "--forceall")
    assert small.work("small", "multiverse") and small.digests() == in_two


def test_a_configfile_replaces_the_plan_and_a_second_is_merged_over_it(small):
    (small / "other.yaml").write_text("simulations: {alone: {k: 5, n: 20}}")
    assert "validate" not in small.due("--configfile", small / "other.yaml")
    (small / "unblinded.yaml").write_text("reviews: {small: {include: {blind: [no]}}}")
    small.snakemake(EFFECTS, "--configfile", small / "config/config.yaml", small / "unblinded.yaml")
    assert rows(small / EFFECTS) == 2


def test_a_users_rules_make_the_sheet_and_read_the_effects(small, own):
    (small / "data/raw/sheet.csv").rename(small / "upstream.csv")
    snakefile = own(f"""
include: "OURS"
rule fetch:
    input: "upstream.csv"
    output: "data/raw/sheet.csv"
    shell: "cp {{input}} {{output}}"
rule mine:
    input: "{EFFECTS}"
    output: "mine.csv"
    shell: "cp {{input}} {{output}}"
""")
    everything = {"fetch", "validate", "effects", "export", "mine"}
    assert small.snakemake("mine.csv", **snakefile) == everything
    assert not small.due("mine.csv", **snakefile)
    (small / "upstream.csv").write_text(f"{ROWS}0.5,0.1,yes\n")
    assert small.snakemake("mine.csv", "--until", "validate", **snakefile) == {"fetch", "validate"}
    assert small.snakemake("mine.csv", **snakefile) == {"effects", "export", "mine"}
    assert rows(small / "mine.csv") == 4
    small.edit_plan("study: null", "study: null, include: {blind: [yes]}")
    assert small.snakemake("mine.csv", **snakefile) == everything - {"fetch"}
    assert rows(small / "mine.csv") == 2


def test_a_rule_is_all_that_a_new_stage_needs(small, own):
    snakefile = own("""
include: "OURS"
rule again:
    input: effects=current("effects"), first=current("baseline")
    output: directory(f"{WORK}/{{review}}/again-{{key}}")
    log: f"{LOGS}/{{review}}/again-{{key}}.log"
    params: settings=depends_on(lambda name: project.works[name].review.title)
    run: this.job(output, log, steps.baseline, review_of(wildcards), input.effects)
rule with_mine:
    input: rules.all.input, all_current("again", project.works)
""")
    assert "again" in small.snakemake("with_mine", **snakefile)
    first = small.work("small", "again")
    assert not small.due("with_mine", **snakefile)
    small.edit_plan("reviews:", "seed: 2\nreviews:")
    assert "again" not in small.due("with_mine", **snakefile)
    for change in ("baseline: {method: DL}", "title: New"):  # its input's slice, and its own
        (small / "config/config.yaml").write_text(SMALL.replace("study:", f"{change}, study:"))
        assert "again" in small.due("with_mine", **snakefile)
    assert "baseline" not in small.snakemake("with_mine", **snakefile)
    assert small.work("small", "again") != first


def test_a_module_may_leave_rules_out(small, own):
    snakefile = own("""
module review:
    snakefile: "OURS"
use rule validate, effects, export from review
""")
    assert small.snakemake(EFFECTS, **snakefile) == {"validate", "effects", "export"}


def test_a_module_runs_the_config_that_it_is_given_under_its_prefix(small, own):
    plan = yaml.safe_load(SMALL)
    plan["reviews"]["small"]["include"] = {"blind": ["yes"]}
    shutil.copytree(small / "data", small / "part/data")
    snakefile = own(f"""
module review:
    snakefile: "OURS"
    config: {plan!r}
    prefix: "part"
use rule * from review as review_*
onstart:
    review.onstart()
""")
    shutil.rmtree(small / "profiles")  # so each job is a process of its own
    small.snakemake(f"part/{EFFECTS}", **snakefile)
    assert rows(small / "part" / EFFECTS) == 1 and not (small / "data/processed").exists()
    assert "small" in (small / "part/.snakemake/metagrove/workload.json").read_text()
    assert not small.due(f"part/{EFFECTS}", **snakefile)
    assert "review_publish_index" in small.due(**snakefile)


def test_our_reader_judges_a_modules_config(small, own, capfd):
    snakefile = own("""
configfile: "config/config.yaml"
module review:
    snakefile: "OURS"
    config: config
use rule * from review
""")
    small.edit_plan("study: null", "study: null, include: {blind: [no]}")
    small.snakemake(EFFECTS, **snakefile)
    assert rows(small / EFFECTS) == 2
    small.edit_plan("include", "includes")
    with pytest.raises(SystemExit, match="2"):
        small.due(**snakefile)
    assert "config/config.yaml, line 3" in capfd.readouterr().err


def test_the_config_schema_is_the_plans_and_accepts_the_examples(repository):
    text = (repository / "workflow/schemas/config.schema.yaml").read_text()
    assert text == config_schema(), "Run: make schema"
    schema = yaml.safe_load(text)
    jsonschema.validate(yaml.safe_load((repository / "config/config.yaml").read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(SMALL.replace("study", "studie")), schema)
