"""Each fragile consumer rejects a batch that its robust twin passes."""

import textwrap

import polars as pl
import pytest

from prismadv.evidence.code import analyse
from prismadv.evidence.code.operations.registry import FUNCTIONS
from prismadv.evidence.task import Task
from prismadv.generation.assemble_suite import assemble
from prismadv.generation.check_on_sample import holding_on
from prismadv.generation.evidence import gather
from prismadv.generation.from_code.columns import propose_from_code
from prismadv.suites.suite import Suite
from prismadv.tables import as_table
from tests.support.generation import decision, with_first

PARCELS = {
    "code": ["A-1", "A-2", "B-3", "B-4", "C-5", "C-6"],
    "weight": [2.5, 4.0, 1.0, 8.0, 3.0, 6.0],
    "limit": [5, 9, 4, 10, 8, 9],
    "zone": [1, 0, 2, 1, 0, 2],
    "mode": ["air", "sea", "air", "sea", "air", "sea"],
    "phone": ["555", None, "556", None, "557", None],
    "insured": ["Y", "N", "Y", "N", "N", "N"],
    "late": [0, 1, 0, 1, 1, 0],
    "sent": ["14 Mar 2024", "2 Apr 2024", "3 Apr 2024", "9 May 2024", "21 May 2024", "1 Jun 2024"],
    "due": ["2024-03-20", "2024-04-09", "2024-04-10", "2024-05-16", "2024-05-28", "2024-06-08"],
}
FIT = "LogisticRegression().fit"
CHECKER = """
def validate(rows):
    ok = True
    for row in rows:
        for name, kind in {"zone": int, "due": datetime.datetime}.items():
            value = row.get(name)
            if value is None or value.strip() == "":
                ok = False
                continue
            try:
                if kind == int:
                    int(value)
                elif kind == datetime.datetime:
                    try:
                        if value.endswith("Z"):
                            value = value[:-1] + "+00:00"
                        datetime.datetime.fromisoformat(value)
                    except ValueError:
                        datetime.datetime.strptime(value, "%Y-%m-%d")
            except ValueError:
                ok = False
    return ok
"""


def first(**values):
    return with_first(PARCELS, **values)


def every(**values):
    return PARCELS | {name: [value] * 6 for name, value in values.items()}


def suite_of(code, sample=PARCELS):
    table = as_table(pl.DataFrame(sample))
    evidence = gather(Task(name="task", file="task.py", code=textwrap.dedent(code)), table)
    assert not any("followed" in note for note in evidence.flow.notes)
    constraints, assumptions = assemble(holding_on(table, propose_from_code(evidence)), list(sample))
    return Suite(task="task", constraints=constraints, assumptions=assumptions)


# The fragile consumer, the batch that harms it, and a twin that takes the same batch.
TWINS = {
    "handed on": (
        "for _, p in df.iterrows():\n if p['mode'] == 'air': call(p['phone'])",
        first(phone=None),
        "for _, p in df.iterrows():\n if p['mode'] == 'air' and pd.notna(p['phone']): call(p['phone'])",
    ),
    "handed on as a list": (
        "call_all(df.loc[df['mode'] == 'air', 'phone'].tolist())",
        first(phone=None),
        "call_all(df.loc[df['mode'] == 'air', 'phone'].dropna().tolist())",
    ),
    "handed on by apply": (
        "df.query('mode == \"air\"')['phone'].apply(call)",
        first(phone=None),
        "df.query('mode == \"air\"')['phone'].fillna('').apply(call)",
    ),
    "handed on by position": (
        "for i in range(len(df)):\n if df['mode'][i] == 'air': call(df.iloc[i]['phone'])",
        first(phone=None),
        "for i in range(len(df)):\n if df['mode'][i] == 'sea': call(df.loc[i, 'code'])",
    ),
    "day of the month": (
        "df['on'] = pd.to_datetime({'year': 2023, 'month': df.zone + 1, 'day': df['limit']})",
        first(zone=1, limit=29),
        "df['on'] = pd.to_datetime({'year': 2024, 'month': df.zone + 1, 'day': df['limit']})",
    ),
    "get": (
        "for p in df.itertuples(): book({'air': 1, 'sea': 2}.get(p.mode))",
        first(mode="rail"),
        "for p in df.itertuples(): book({'air': 1, 'sea': 2}.get(p.mode, 0))",
    ),
    "chain of branches": (
        "for p in df.itertuples():\n if p.mode == 'air': fly()\n elif p.mode == 'sea': sail()\n else: raise ValueError",
        first(mode="rail"),
        "for p in df.itertuples():\n if p.mode == 'air': fly()\n elif p.mode == 'sea': sail()\n else: drive()",
    ),
    "enum": (
        "class Mode(Enum):\n AIR = 'air'\n SEA = 'sea'\nfor p in df.itertuples(): Mode(p.mode)",
        first(mode="rail"),
        "class Mode(Enum):\n AIR = 'air'\n SEA = 'sea'\n RAIL = 'rail'\nfor p in df.itertuples(): Mode(p.mode)",
    ),
    "few rows": ("assert len(df) >= 5", {name: values[:4] for name, values in PARCELS.items()}, "assert len(df) >= 3"),
    "stated range": ("# weight is between 0 and 10 kg", first(weight=11.0), "# weight is usually below 10 kg"),
    "marker": ("known = df[df.zone != -1]", first(zone=-7), "known = df[df.zone >= 0]"),
    "range of a constant": (
        "w = df['weight']\ndf['unit'] = (w - w.min()) / (w.max() - w.min())",
        every(weight=2.0),
        "w = df['weight']\ndf['unit'] = (w - w.min()) / (w.max() - w.min() + 1)",
    ),
    "least of a difference": ("assert (df['limit'] - df['weight']).min() > 0", first(weight=7.0), "df['limit'].min()"),
    "no gaps at all": (
        "assert not df[['code', 'zone']].isnull().values.any()",
        first(zone=None),
        "assert df[['code', 'limit']].isnull().sum().sum() == 0",
    ),
    "share of gaps": (
        "assert df['phone'].isna().sum() / len(df) < 0.6",
        first(phone=None),
        "assert df['phone'].notnull().mean() > 0.2",
    ),
    "count of present values": ("assert df['phone'].count() >= 0.5 * len(df)", first(phone=None), "df.phone.count()"),
    "correlation": (
        "if df['weight'].corr(df['limit']) < 0.5: raise ValueError",
        first(weight=40.0),
        "print(df['weight'].corr(df['limit']))",
    ),
    "key": ("assert df['code'].unique().size == df.shape[0]", first(code="A-2"), "df.drop_duplicates('code')"),
    "mapped in a fragment": (
        "df['fee'] = df['zone'].map({0: 5, 1: 7, 2: 9})",
        first(zone=3),
        "df['fee'] = df['zone'].map({0: 5, 1: 7, 2: 9}).fillna(9)",
    ),
    "counts unpacked": ("on_time, late = df['late'].value_counts()", first(late=2), "n = df['late'].value_counts()"),
    "one of the row's values": (
        "for p in df.itertuples(): {p.zone: 'by zone', p.limit: 'by limit', 0: '', 1: ''}[p.late]",
        first(late=7),
        "for p in df.itertuples(): {p.zone: 'by zone', p.limit: 'by limit', 0: '', 1: ''}.get(p.late)",
    ),
    "first of a selection": ("df[df['late'] == 1].iloc[0]", every(late=0), "df[df['late'] == 1].head(1)"),
    "pie": (
        "plt.pie([(df.zone == 1).sum(), (df.zone == 2).sum()])",
        every(zone=0),
        "plt.bar(['a', 'b'], [(df.zone == 1).sum(), (df.zone == 2).sum()])",
    ),
    "calendar": (
        "pd.to_datetime(dict(year=2024, month=df['limit'], day=1))",
        first(limit=13),
        "pd.to_datetime(dict(year=2024, month=df['limit'], day=1), errors='coerce')",
    ),
    "date in the sample's spelling": (
        "pd.to_datetime(df['sent'])",
        first(sent="31 Feb 2024"),
        "pd.to_datetime(df['sent'], errors='coerce')",
    ),
    "checked integer": (CHECKER, first(zone=1.5), CHECKER.replace("int(value)", "float(value)")),
    "checked date": (CHECKER, first(due="soon"), CHECKER.replace("datetime.datetime}", "str}")),
    "stated bound": ("# The weight must not exceed the limit.", first(weight=7.0), "# Is the weight above the limit?"),
    "stated and mended": (
        "# The weight must be at most 8\nprint(df.weight.sum())",
        first(weight=9.0),
        "# The weight must be at most 8\nprint(df.weight.clip(upper=8).sum())",
    ),
    "stated and dropped": (
        "# The weight must be at most 8\nprint(df[df.zone < 9].weight.sum())",
        first(weight=9.0),
        "# The weight must be at most 8\nprint(df[df.weight <= 8].weight.sum())",
    ),
    "stated condition": (
        "# If the mode is air, the weight cannot be above 3",
        first(weight=3.5),
        "# If the mode is sea, the weight cannot be above 8",
    ),
    "stated flag": ("# when there is insured, the mode must be 'air'", first(mode="sea"), "# zone is never negative"),
    "feature": (
        f"{FIT}(df[['weight', 'zone']], df['late'])",
        first(weight=None),
        "make_pipeline(SimpleImputer(), LogisticRegression()).fit(df[['weight', 'zone']], df['late'])",
    ),
    "scaled feature": (
        "KMeans(2).fit(StandardScaler().fit_transform(df[['weight']]))",
        first(weight=None),
        "xgb.XGBRegressor().fit(StandardScaler().fit_transform(df[['weight']]), df['limit'])",
    ),
    "feature by column": (
        "steps = ColumnTransformer([('m', OneHotEncoder(), ['mode']), ('w', StandardScaler(), ['weight'])])\n"
        "Pipeline([('steps', steps), ('model', SVC())]).fit(df, df['late'])",
        first(weight=None),
        "steps = ColumnTransformer([('m', OneHotEncoder(), ['mode']), ('w', SimpleImputer(), ['weight'])])\n"
        "Pipeline([('steps', steps), ('model', SVC())]).fit(df, df['late'])",
    ),
    "one class": (f"{FIT}(df[['weight']], df['late'] == 1)", every(late=0), "Ridge().fit(df[['weight']], df['late'])"),
    "stratified split": (
        "train_test_split(df, stratify=df['zone'])",
        first(zone=7),
        "train_test_split(df[['weight']], df['zone'])",
    ),
    "unknown category": (
        "OneHotEncoder(categories=[['air', 'sea']]).fit_transform(df[['mode']])",
        first(mode="rail"),
        "OneHotEncoder(categories=[['air', 'sea']], handle_unknown='ignore').fit_transform(df[['mode']])",
    ),
    "text feature": (
        "TfidfVectorizer().fit_transform(df.code)",
        first(code=None),
        "TfidfVectorizer().fit_transform(df.code.fillna(''))",
    ),
}


@pytest.mark.parametrize(("fragile", "batch", "robust"), TWINS.values(), ids=TWINS)
def test_only_the_fragile_twin_rejects(fragile, batch, robust):
    suite = suite_of(fragile)
    assert decision(suite, {name: values[::-1] for name, values in PARCELS.items()}) == "pass"
    assert decision(suite, batch) == "reject"
    assert decision(suite_of(robust), batch) != "reject"


def test_a_checker_takes_every_spelling_that_its_parser_does():
    assert decision(suite_of(CHECKER), first(due="2024-03-20T08:00:00Z", zone=-4)) == "pass"


def test_a_rare_class_is_asked_only_of_large_batches():
    sample = {"weight": [float(i) for i in range(400)], "late": [int(i % 25 == 0) for i in range(400)]}
    suite = suite_of(f"{FIT}(df[['weight']], df['late'])", sample)
    assert decision(suite, {"weight": [1.0] * 10, "late": [0] * 10}) != "reject"
    assert decision(suite, {"weight": [1.0] * 200, "late": [0] * 200}) == "reject"


def test_a_failing_operation_costs_only_itself(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "numpy.sqrt", lambda call: 1 / 0)
    task = Task(name="task", file="task.py", code="np.sqrt(df['zone']) + np.log(df['weight'])")
    flow = analyse(task, as_table(pl.DataFrame({"zone": [1], "weight": [2.0]})))
    assert flow.notes == ["An operation at task.py:1 could not be followed."]
    assert any("logarithm" in need.reason for need in flow.needs)
