"""SQL that the ORM builds once, for the few statements that every call makes. Nothing that the database says is cached.

Building a statement costs several times as much as running it. With plain querysets in place of this module, a web
process answers half as many no-op calls a second, on SQLite and on PostgreSQL. That was measured with the 16 callers of
`benchmarks/throughput.py`, the two versions taking turns. It is why we accept using undocumented parts of Django here,
which `tests/tools_app/test_private_apis.py` lists. Below a gain of 15%, this module should go.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models.base import ModelState
from django.db.models.query import get_related_populators

from tools_app.runtime.process import per_process

# Preparing a value of this type for such a field would return the same value, at a cost.
_AS_IT_IS: dict[type, type] = {
    **dict.fromkeys((models.CharField, models.TextField), str),
    **dict.fromkeys((models.PositiveIntegerField, models.PositiveSmallIntegerField), int),
    models.BooleanField: bool,
}

Model = TypeVar("Model", bound=models.Model)


class Placeholder(models.Expression):
    """Stands in a queryset for a value of `field`. The value is passed by `name` on each execution."""

    def __init__(self, name: str, field: Any) -> None:
        super().__init__(output_field=field)
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class Select:
    """A queryset with placeholders. It gives tuples for `values_list`, and otherwise model instances."""

    def __init__(self, queryset: models.QuerySet[Any, Any]) -> None:
        compiler: Any = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = compiler.as_sql()
        columns = [column for column, *_ in compiler.select]
        self._converters = list(compiler.get_converters(columns).items())
        self._make: Callable[[list[Any]], Any] = tuple
        if queryset._fields is None:  # type: ignore[attr-defined]
            own = compiler.klass_info["select_fields"]
            names = [columns[position].target.attname for position in own]
            populators: Any = get_related_populators  # The stubs describe Django 6.
            relations = populators(compiler.klass_info, compiler.select, DEFAULT_DB_ALIAS)

            def make(row: list[Any]) -> Any:
                instance = queryset.model.from_db(DEFAULT_DB_ALIAS, names, row[own[0] : own[-1] + 1])
                for relation in relations:
                    relation.populate(row, instance)
                return instance

            self._make = make

    def first(self, **values: Any) -> Any:
        return next(iter(self.all(**values)), None)

    def all(self, **values: Any) -> list[Any]:
        connection = connections[DEFAULT_DB_ALIAS]
        params = [
            each.output_field.get_db_prep_value(values[each.name], connection)
            if isinstance(each, Placeholder)
            else each
            for each in self._params
        ]
        with _cursor(connection) as cursor:
            cursor.execute(self._sql, params)
            rows = cursor.fetchall()
        return [self._converted(list(row), connection) for row in rows]

    def _converted(self, row: list[Any], connection: Any) -> Any:
        for position, (converters, column) in self._converters:
            for convert in converters:
                row[position] = convert(row[position], column, connection)
        return self._make(row)


def new(model: type[Model], **values: Any) -> Model:
    """`model(**values)`, for plain values by attribute name. It sends no signal."""
    constant, made = _defaults(model)
    instance = object.__new__(model)
    vars(instance).update(constant, _state=ModelState())
    vars(instance).update({name: make() for name, make in made if name not in values}, **values)
    return instance


@functools.cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = _fields(model).items()
    made = [(name, field.get_default) for name, field in fields if field.has_default() and callable(field.default)]
    return {name: field.get_default() for name, field in fields}, made


def insert(instance: models.Model) -> None:
    """Insert a row whose primary key is already set. It sends no signal."""
    model, state = type(instance), vars(instance)
    values = {name: state[name] for name in _fields(model) if state[name] is not None}
    _execute(_insert_sql(model, tuple(values)), model, values.items())
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def update(
    model: type[models.Model],
    values: Mapping[str, Any],
    *,
    where: Mapping[str, Any],
    if_no: type[models.Model] | None = None,
) -> int:
    """`model.objects.filter(**where).update(**values)`, for plain values by attribute name.

    With `if_no`, it changes nothing unless that model's table is empty.
    """
    sql = _update_sql(model, tuple(values), tuple(where))
    sql += f' AND NOT EXISTS (SELECT 1 FROM "{if_no._meta.db_table}")' if if_no else ""
    return _execute(sql, model, [*values.items(), *where.items()])


def _execute(sql: str, model: type[models.Model], values: Iterable[tuple[str, Any]]) -> int:
    connection, fields = connections[DEFAULT_DB_ALIAS], _fields(model)
    params = [
        value if _AS_IT_IS.get(type(fields[name])) is type(value) else fields[name].get_db_prep_save(value, connection)
        for name, value in values
    ]
    # SQLite allows one writer at a time, and the others sleep and try again. Taking turns on a lock is far quicker.
    takes_turns = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _cursor(connection) as cursor, _turn() if takes_turns else contextlib.nullcontext():
        cursor.execute(sql, params)
        return int(cursor.rowcount)


_turn = per_process(threading.Lock)


def _cursor(connection: Any) -> Any:
    """A cursor. Our PostgreSQL backend offers one that uses prepared statements."""
    cursor = getattr(connection, "preparing_cursor", connection.cursor)()
    if connection.vendor == "sqlite":
        cursor.cursor.convert_query = _with_question_marks  # Django would search the SQL for blanks each time.
    return cursor


@functools.cache
def _with_question_marks(sql: str, *, param_names: None = None) -> str:
    return sql % (("?",) * sql.replace("%%", "").count("%s"))


@functools.cache
def _fields(model: type[models.Model]) -> dict[str, Any]:
    return {field.attname: field for field in model._meta.concrete_fields}


@functools.cache
def _insert_sql(model: type[models.Model], names: tuple[str, ...]) -> str:
    blanks = ", ".join(["%s"] * len(names))
    return f'INSERT INTO "{model._meta.db_table}" ({", ".join(_columns(model, names))}) VALUES ({blanks})'


@functools.cache
def _update_sql(model: type[models.Model], names: tuple[str, ...], conditions: tuple[str, ...]) -> str:
    changes, matches = ([f"{column} = %s" for column in _columns(model, each)] for each in (names, conditions))
    return f'UPDATE "{model._meta.db_table}" SET {", ".join(changes)} WHERE {" AND ".join(matches)}'


def _columns(model: type[models.Model], names: tuple[str, ...]) -> list[str]:
    return [f'"{_fields(model)[name].column}"' for name in names]
