# Which targets have a section in the report, and whether an earlier run's section still holds.

from collections import namedtuple

Stage = namedtuple("Stage", "target inputs settings corpora drawn")
STAGES = {}


def stage(name, inputs, settings, corpora, drawn=(), target=None):
    """Give a target its section of the report, which `tabgap.report.<name>` builds.

    `inputs` maps names to the files that the section reads, `settings` holds the plain values
    that decide them, and `corpora` names the built corpora that they come from. `drawn` names
    priors that the stage draws from itself.
    """
    STAGES[name] = Stage(target or name, inputs, settings, list(corpora), list(drawn))


def settings_of(*keys):
    return CONFIG.model_dump(mode="json", include=set(keys))


def stage_files(name):
    """What a stage's target asks for."""
    return [*STAGES[name].inputs.values(), *table("corpora"), *table("skipped"), REPORT]


@cache
def stamp(name):
    """Changes when a stage's results may have."""
    corpora = STAGES[name].corpora
    donors = {getattr(CORPORA[each], "shapes_from", None) for each in corpora} - {None}
    return fingerprint.of_values(
        STAGES[name].settings,
        [version_at_start(each) for each in [*corpora, *sorted(donors), *STAGES[name].drawn]],
        [CONFIG.sample_size, CONFIG.min_rows, CONFIG.features.plain(), CONFIG.coverage.plain()],
        library_code(),
    )


@cache
def library_code():
    files = sorted(fingerprint.LIBRARY.rglob("*.py"))
    return fingerprint.of_values([file.read_text(encoding="utf-8") for file in files])


def is_current(name):
    try:
        return Path(RESULTS, "sections", f"{name}.stamp").read_text() == stamp(name)
    except (OSError, TabgapError):
        return False


@cache
def stages_shown():
    """The stages asked for, and those that ran before and whose results still hold."""
    targets = workflow.dag_settings.targets
    asked = [name for name, each in STAGES.items() if each.target in targets] or ["gap"]
    return [name for name in STAGES if name in asked or is_current(name)]


def stages_out_of_date():
    ran = [name for name in STAGES if Path(RESULTS, "sections", f"{name}.stamp").exists()]
    return [STAGES[name].target for name in ran if name not in stages_shown()]


def corpora_shown():
    return list(dict.fromkeys(each for name in stages_shown() for each in STAGES[name].corpora))
