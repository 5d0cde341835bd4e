"""Fitting and applying models: scikit-learn, the boosters that share its interface, and statsmodels."""

import re
from dataclasses import replace
from typing import Any

from prismadv.evidence.code.dataflow import Loss
from prismadv.evidence.code.operations.arguments import as_tuple, own_method, spelt_entries, spelt_items
from prismadv.evidence.code.operations.common_shapes import gives_argument
from prismadv.evidence.code.operations.conditions import out_of_range
from prismadv.evidence.code.operations.dataframes.column_names import selected
from prismadv.evidence.code.operations.estimators.preprocessing import prepare
from prismadv.evidence.code.operations.registry import FOREIGN_METHODS, FUNCTIONS, OBJECT_METHODS, Call
from prismadv.evidence.code.symbolic import kinds
from prismadv.evidence.code.symbolic.algebra import compare, missing, outside
from prismadv.evidence.code.symbolic.causes import is_missing, unparsable
from prismadv.evidence.code.symbolic.logic import both, either, exists, negate
from prismadv.evidence.code.symbolic.ops import Op
from prismadv.evidence.code.symbolic.terms import ZERO, Term, aggregate, literal
from prismadv.evidence.code.values import Cell, Frame, Instance, Items, Method, Value
from prismadv.evidence.code.values.derive import cells_in, constant, plain, unknown
from prismadv.evidence.code.values.state import State

_CLASSIFIER = re.compile(r"\w*(Classifier|NB|SVC|DiscriminantAnalysis)(CV)?|LogisticRegression(CV)?|Perceptron")
_REGRESSOR = re.compile(r"\w*(Regressor|(?<!Logistic)Regression|SVR)|(Ridge|Lasso|ElasticNet)(CV)?")
_OTHER_MODEL = re.compile(
    r"\w*(KMeans|Clustering|PCA|SVD|Mixture)|DBSCAN|TSNE|NMF"
    r"|IsolationForest|LocalOutlierFactor|OneClassSVM|NearestNeighbors|SelectKBest|PolynomialFeatures|Normalizer"
    r"|KBinsDiscretizer|SMOTE|ADASYN|SelectPercentile"
)
_PREPARES = re.compile(
    r"\w+(Scaler|Imputer|Vectorizer)|(OneHot|Ordinal|Label|Target)Encoder|LabelBinarizer|Pipeline"
    r"|(Column|Power|Quantile|Function)Transformer|make_pipeline|make_column_transformer|Random(Under|Over)Sampler"
    r"|VarianceThreshold|SelectFromModel|RFE(CV)?"
)
# Trees have taken gaps since scikit-learn 1.3, and random forests since 1.4.
_TAKES_MISSING = ("HistGradientBoosting", "XGB", "LGBM", "CatBoost", "Dummy", "DecisionTree", "RandomForest")
_TAKES_NO_NEGATIVE = ("MultinomialNB", "ComplementNB", "CategoricalNB", "NMF")
_LIBRARIES = ("sklearn.", "imblearn.", "xgboost.", "xgb.", "lightgbm.", "lgb.", "catboost.", "scipy.", "statsmodels.")
_FITS = "the task fits a model to it"


def operation_name(dotted: str) -> str | None:
    """These libraries offer a name from several modules, and a fragment leaves out its imports."""
    name = dotted.rpartition(".")[2]
    if name != dotted and not dotted.startswith((*_LIBRARIES, "sm.", "stats.", "preprocessing.", "metrics.")):
        return None
    if any(pattern.fullmatch(name) for pattern in (_CLASSIFIER, _REGRESSOR, _OTHER_MODEL, _PREPARES)):
        return "model.estimator"
    return next((known for known in (f"model.{name}", f"scipy.stats.{name}") if known in FUNCTIONS), None)


@FUNCTIONS.named("model.estimator")
def _estimator(call: Call[None]) -> Value:
    settings = {**call.kwargs, "class": constant(call.short_name), "positional": Items(call.args)}
    return Instance(settings, type_name="Estimator")


FUNCTIONS.named("GridSearchCV RandomizedSearchCV clone", of="model")(gives_argument(0, "estimator"))
FUNCTIONS["model.add_constant"] = gives_argument(0, "data")


@OBJECT_METHODS.named("set_output set_params", of="Estimator")
def _configure(call: Call[Instance]) -> Value:
    call.receiver.attributes |= call.kwargs
    return call.receiver


@OBJECT_METHODS.named("fit partial_fit fit_resample", of="Estimator")
def _fit(call: Call[Instance]) -> Value:
    features, label = call.arg(0, "X") or Items(), call.arg(1, "y")
    _apply(call, call.receiver, features, label, fitting=True)
    seen = unknown(features, label or Items())
    call.receiver.attributes["learned"] = Cell(aggregate("fit", seen.term, rows=seen.rows))
    return Items([features, label or Items()]) if call.name.endswith("resample") else call.receiver


@OBJECT_METHODS.named("fit_transform fit_predict transform", of="Estimator")
@OBJECT_METHODS.named("predict predict_proba decision_function score kneighbors", of="Estimator")
def _use(call: Call[Instance]) -> Value:
    return _apply(call, call.receiver, call.arg(0, "X") or Items(), call.arg(1, "y"), ".fit" in call.name)


@FUNCTIONS.named("model.cross_val_score model.cross_validate model.cross_val_predict")
def _cross_validate(call: Call[None]) -> Value:
    model = call.arg(0, "estimator")
    if isinstance(model, Instance):
        _apply(call, model, call.arg(1, "X") or Items(), call.arg(2, "y"), fitting=True)
    else:
        call.state.lose("the model is not known", call.arg(1, "X") or Items())
    return call.unknown()


@FOREIGN_METHODS.named("fit predict predict_proba")
def _unseen_model(call: Call[None]) -> Value:
    """A model from elsewhere may encode text, but few take a missing number."""
    cells = _data(call.arg(0, "X"))
    _require_numbers(call.state, [cell for cell in cells if cell.term.kind == "number"], "a model takes it")
    if call.name == "fit":
        _require_label(call.state, _data(call.arg(1, "y")), classes=False)
    return unknown(*call.args, kind="number")


@FUNCTIONS.named("OLS WLS GLM Logit Probit Poisson curve_fit seasonal_decompose adfuller", of="model")
@FUNCTIONS.named("cosine_similarity cdist pdist euclidean_distances pairwise_distances linkage normalize", of="model")
@FUNCTIONS.named("mean_squared_error mean_absolute_error r2_score", of="model")
def _numeric_routine(call: Call[None]) -> Value:
    cells = [cell for value in call.args[:3] for cell in _data(value)]
    if "missing" not in call.kwargs:
        _require_numbers(call.state, cells, _FITS)
    if call.name.endswith(("Logit", "Probit")):
        for cell in _data(call.arg(0, "endog")):
            require_probability(call.state, cell)
    return call.unknown()


@FUNCTIONS.named("model.roc_auc_score model.roc_curve model.log_loss")
def _ranking_score(call: Call[None]) -> Value:
    _require_label(call.state, _data(call.arg(0, "y_true")), classes=True)
    return call.unknown()


@FUNCTIONS.named("model.label_binarize")
def _binarize(call: Call[None]) -> Value:
    cell, classes = call.cell(0, "y"), call.option(1, "classes")
    call.state.require_present(cell, "ValueError", "it is the model's label")
    if isinstance(classes, tuple):
        call.state.need(outside(cell.term, classes), "damage", "any other label becomes no class at all", cell.rows)
    return unknown(cell, kind="number")


@FUNCTIONS.named("model.train_test_split")
def _split(call: Call[None]) -> Value:
    state = call.state
    for cell in _data(call.args[1]) if len(call.args) == 2 else ():
        state.need(_one_class(cell), "damage", "a model learns nothing from a label that never varies")
    for cell in _data(call.arg(None, "stratify")):
        state.require_present(cell, "ValueError", "the task splits the rows by it")
        rarest = aggregate("min", aggregate("counts", cell.term, rows=cell.rows))
        state.crash(compare("<", rarest, literal(2)), "ValueError", "a stratified split takes two rows of each class")
    return Items([part.copy() if isinstance(part, Frame) else part for part in call.args for _ in range(2)])


@FUNCTIONS.named("sklearn.utils.resample sklearn.utils.shuffle")
def _resample(call: Call[None]) -> Value:
    """Any row may be drawn."""
    parts = [part.copy() if isinstance(part, Frame) else part for part in call.args]
    return parts[0] if len(parts) == 1 else Items(parts)


def apply_stored(call: Call[None]) -> None:
    """An estimator that is stored unused is meant for the table that is written with it, if it names its columns."""
    state = call.state
    tables = [value for value in reversed(state.stored.values()) if isinstance(value, Frame)]
    for model, line in list(state.stored_estimators.items()):
        if not isinstance(model, Instance) or "applied" in model.attributes:
            continue
        state.flow.losses.append(Loss(frozenset({""}), "an estimator is stored for another script to fit", line))
        texts = {plain(cell) for cell in cells_in(model, depth=10)}
        table = max(tables, key=lambda table: len(texts & table.columns.keys()), default=None)
        if table is not None and texts & table.columns.keys():
            state.line = line
            call.invoke(Method(model, "transform"), [table])


def _apply(call: Call[Any], model: Instance, data: Value, label: Value | None, fitting: bool) -> Value:
    """Record what the estimator needs of its input, and give its output."""
    if model.type_name != "Estimator":
        return _apply_own(call, model, data, label, fitting)
    state, name, cells = call.state, str(plain(model.attributes.get("class"))), _data(data)
    model.attributes["applied"] = constant(True)
    if name in ("Pipeline", "make_pipeline"):
        for step in _parts(model, "steps"):
            inner = step.fixed[-1] if isinstance(step, Items) and step.fixed else step
            if isinstance(inner, Instance):
                data = _apply(call, inner, data, label, fitting)
            elif plain(inner, ...) not in ("passthrough", None):
                data = state.lose("a step of the pipeline is not known", data)
        return data
    if name in ("ColumnTransformer", "make_column_transformer"):
        return _by_column(call, model, data, fitting) if isinstance(data, Frame) else unknown(data)
    if name == "FunctionTransformer":
        function = model.attributes.get("func") or next(iter(spelt_items(model.attributes["positional"])), None)
        keywords = spelt_entries(model.attributes.get("kw_args"))
        return data if function is None else call.invoke(function, [data], keywords)
    if name.endswith(("Sampler", "VarianceThreshold", "SelectFromModel", "RFE", "RFECV")):
        return data
    if _PREPARES.fullmatch(name):
        if fitting and isinstance(plain(data), tuple):
            model.attributes["categories"] = data
        model.attributes["inputs"] = constant([cell.name for cell in cells])
        terms = [prepare(state, model, name, cell) for cell in cells]
        if isinstance(data, Frame):
            return data.copy(columns={str(cell.name): term for cell, term in zip(cells, terms, strict=True)})
        return cells[0].with_term(terms[0]) if len(cells) == 1 else unknown(data, kind="number")
    _require_numbers(state, cells, _FITS, takes_missing=name.startswith(_TAKES_MISSING))
    for cell in cells if name in _TAKES_NO_NEGATIVE else ():
        state.crash(compare("<", cell.term, ZERO), "ValueError", "the model takes no negative value", cell.rows)
    _require_label(state, _data(label), classes=fitting and bool(_CLASSIFIER.fullmatch(name) or name == "SMOTE"))
    for cell in _data(label) if _REGRESSOR.fullmatch(name) else ():
        state.require_number(cell, "it is the model's label")
    return unknown(data, kind="number")


def _apply_own(call: Call[Any], step: Instance, data: Value, label: Value | None, fitting: bool) -> Value:
    """A step of a pipeline that the task defines itself."""
    if fitting and (fit := own_method(step, "fit")):
        call.invoke(fit, [data, label or constant(None)])
    return call.invoke(transform, [data]) if (transform := own_method(step, "transform")) else unknown(data)


def _by_column(call: Call[Any], model: Instance, frame: Frame, fitting: bool) -> Value:
    columns: dict[str, Term] = {}
    rest = dict(frame.columns)
    for entry in _parts(model, "transformers"):
        if not isinstance(entry, Items) or len(entry.fixed) < 2:
            continue
        step, chosen = entry.fixed[-2], plain(entry.fixed[-1], ...)
        if isinstance(selector := entry.fixed[-1], Instance) and selector.type_name == "Selector":
            chosen = tuple(selected(frame, selector))
        if chosen is ...:
            # Columns chosen in a way that is not followed may be any of the rest.
            call.state.lose("the transformer's columns are not known", frame)
            return unknown(frame, kind="number")
        order = list(frame.columns)
        names = [order[n] if isinstance(n, int) and n < len(order) else str(n) for n in as_tuple(chosen)]
        part: Value = frame.copy(columns={name: call.state.pick(frame, name).term for name in names})
        rest = {name: term for name, term in rest.items() if name not in names}
        if isinstance(step, Instance):
            part = _apply(call, step, part, None, fitting)
        if isinstance(step, Instance) or plain(step) == "passthrough":
            columns |= {f"{cell.name}_{len(columns)}": cell.term for cell in _data(part)}
    if isinstance(remainder := model.attributes.get("remainder"), Instance):
        prepared = _data(_apply(call, remainder, frame.copy(columns=rest), None, fitting))
        columns |= {str(cell.name): cell.term for cell in prepared}
    return frame.copy(columns=columns | (rest if plain(remainder) == "passthrough" else {}))


def _parts(model: Instance, keyword: str) -> list[Value]:
    given = model.attributes.get(keyword) or model.attributes["positional"]
    if isinstance(given, Items) and keyword not in model.attributes and plain(model.attributes["class"])[0].isupper():
        given = next(iter(given.fixed), Items())
    return spelt_items(given)


def _data(value: Value | None) -> list[Cell]:
    cells = [] if value is None or isinstance(value, Instance) else cells_in(value)
    return [replace(cell, library="pandas") for cell in cells if cell.term.columns]


def _require_numbers(state: State, cells: list[Cell], reason: str, takes_missing: bool = False) -> None:
    state.use("model", *cells)
    for cell in cells:
        if cell.term.places:
            # NumPy reads a record's numeric text.
            state.crash(kinds.is_kind(cell.term, kinds.LIST | kinds.OBJECT), "ValueError", reason, cell.rows)
        else:
            state.require_number(cell, reason)
        if cell.term.places or (cell.term.kind == "text" and not takes_missing):
            state.crash(unparsable(cell.term, "number"), "ValueError", reason, cell.rows)
        if takes_missing:
            state.step(missing(cell.term))
        else:
            state.require_present(cell, "ValueError", reason)


def _require_label(state: State, labels: list[Cell], classes: bool) -> None:
    state.use("model", *labels)
    for cell in labels:
        state.crash(is_missing(cell.term), "ValueError", "it is the model's label", cell.rows)
        if classes:
            state.crash(_one_class(cell), "ValueError", "a classifier takes at least two classes")


def require_probability(state: State, label: Cell) -> None:
    state.crash(out_of_range(label.term, 0, 1), "ValueError", "the model takes it as a probability", label.rows)


def _one_class(label: Cell) -> Term:
    term = label.term
    if term.op is Op.CASE and term.args[1].is_literal and term.args[2].is_literal:
        term = term.args[0]
    if term.kind == "boolean" and term.op is not Op.COLUMN:
        return either(*(negate(exists(both(label.rows, side))) for side in (term, negate(term))))
    while term.op in (Op.LOOKUP, Op.DERIVED) and term.args:
        term = term.args[0]
    return compare("<", aggregate("nunique", term, rows=label.rows), literal(2))
