"""A DataFrame's whole baseline."""

import json
from dataclasses import replace

from metagrove.models import run_baseline
from metagrove.plan.baseline import BaselineSettings
from metagrove.table import effect_table


def table_of(data, moderators=(), cluster=None):
    return replace(effect_table(data, moderators, "yi", "vi", "study", cluster), measure="GEN")


def baseline(data, names=(), cluster=None, **settings):
    result = run_baseline(table_of(data, names, cluster), BaselineSettings(**settings))
    return json.loads(json.dumps(result.to_dict(), allow_nan=False))
