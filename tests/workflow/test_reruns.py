from tests.conftest import Project
from tests.workflow import toy
from tests.workflow.toy import AUC, CONFIG

COMPARING = {"featurize", "compare", "reduce_comparisons"}


def test_only_what_a_change_touches_is_run_again(project):
    toy.copy_checkout(project)
    tables = toy.set_up(project)
    assert project.jobs(AUC)["build_shard"] == 2
    first = project.table("auc")
    assert not project.jobs(AUC)

    project.configure(**CONFIG | {"seeds": [0, 1]})
    assert project.jobs(AUC) == {"featurize": 4, "compare": 4, "reduce_comparisons": 1}
    assert set(project.table("auc").seeds) == {2}

    project.configure(**CONFIG | {"pairs": [["mine", "real"], ["real", "mine"]]})
    assert project.jobs(AUC) == {"featurize": 1, "compare": 1, "reduce_comparisons": 1}
    assert len(project.table("auc")) == len(first) + 1

    project.configure(**CONFIG)
    assert project.jobs(AUC) == {"reduce_comparisons": 1}
    assert project.table("auc").equals(first)

    project.configure(**CONFIG | {"features": {"table_bins": 10}})
    assert set(project.jobs(AUC)) == COMPARING
    assert "curve_mean_10" not in set(project.table("importances").feature)

    toy.edit(project.checkout / "src/tabgap/features/paper.py", '"missing_share"', '"gaps"')
    assert set(project.jobs(AUC)) == COMPARING
    assert "gaps" in set(project.table("importances").feature)

    toy.edit(project.folder / "my_prior.py", "skewed=0.3", "skewed=0.35")
    assert project.jobs(AUC, "-n")["build_shard"] == 1
    (tables / "table 0.csv").unlink()
    assert project.jobs(AUC, "-n")["build_shard"] == 2


def test_results_depend_on_neither_cores_nor_shards(tmp_path):
    results = []
    for count in (1, 2):
        (folder := tmp_path / str(count)).mkdir()
        project = Project(folder)
        prior = {"source": "tabicl_v1", "shapes_from": "real", "shards": count}
        real = CONFIG["corpora"]["real"] | {"shards": count}
        toy.set_up(project, corpora={"mine": prior, "real": real}, feature_shards=count, grid={})
        project.run(AUC, "--set-threads", f"build_shard={count}", cores=count)
        results.append([project.table(name) for name in ("auc", "coverage", "importances")])
    assert all(one.equals(two) for one, two in zip(*results, strict=True))
