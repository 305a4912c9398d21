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
from django.db.models.query import get_related_populators

from tools_app.runtime.process import per_process

M = TypeVar("M", bound=models.Model)

# Preparing a value of this type for such a field would return the same value, at a cost.
_AS_IT_IS: dict[type, type] = {
    **dict.fromkeys((models.CharField, models.TextField), str),
    **dict.fromkeys((models.PositiveIntegerField, models.PositiveSmallIntegerField), int),
    models.BooleanField: bool,
}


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
        params = []
        for param in self._params:
            if isinstance(param, Placeholder):
                params.append(param.output_field.get_db_prep_value(values[param.name], connection))
            else:
                params.append(param)
        with _cursor(connection) as cursor:
            cursor.execute(self._sql, params)
            rows = cursor.fetchall()
        return [self._converted(list(row), connection) for row in rows]

    def _converted(self, row: list[Any], connection: Any) -> Any:
        for position, (converters, column) in self._converters:
            for convert in converters:
                row[position] = convert(row[position], column, connection)
        return self._make(row)


def instance(model: type[M], **values: Any) -> M:
    """`model(**values)`, by attribute name. Django makes a wide row several times as fast from positional arguments."""
    constants, makers = _defaults(model)
    row = constants | {name: make() for name, make in makers.items() if name not in values} | values
    return model(*row.values())


@functools.cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
    """Each field's default, in the order of the fields, and the functions of those that get a new one each time."""
    fields = _fields(model)
    makers = {name: field.default for name, field in fields.items() if field.has_default() and callable(field.default)}
    return {name: field.get_default() for name, field in fields.items()}, makers


def insert(instance: models.Model) -> None:
    """Insert a row whose primary key is already set. It sends no signal."""
    model = type(instance)
    state = vars(instance)
    values = {name: state[name] for name in _fields(model) if state[name] is not None}
    _execute(_insert_sql(model, tuple(values)), model, values.items())
    instance._state.adding = False
    instance._state.db = DEFAULT_DB_ALIAS


def update(model: type[models.Model], values: Mapping[str, Any], *, where: Mapping[str, Any]) -> int:
    """`model.objects.filter(**where).update(**values)`, for plain values by attribute name."""
    sql = _update_sql(model, tuple(values), tuple(where))
    return _execute(sql, model, [*values.items(), *where.items()])


def _execute(sql: str, model: type[models.Model], values: Iterable[tuple[str, Any]]) -> int:
    connection = connections[DEFAULT_DB_ALIAS]
    fields = _fields(model)
    params = []
    for name, value in values:
        field = fields[name]
        if _AS_IT_IS.get(type(field)) is type(value):
            params.append(value)
        else:
            params.append(field.get_db_prep_save(value, connection))
    with _cursor(connection) as cursor, _turn_to_write(connection):
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def write_returning(sql: str, params: list[str]) -> Any:
    """The first row of a statement that writes, or None.

    It isn't prepared, because a plan that was made for an empty queue would read all of a long one.
    """
    connection = connections[DEFAULT_DB_ALIAS]
    with connection.cursor() as cursor, _turn_to_write(connection):
        cursor.execute(sql, params)
        return next(iter(cursor.fetchall()), None)


def _turn_to_write(connection: Any) -> contextlib.AbstractContextManager[Any]:
    """SQLite allows one writer at a time, and the others sleep and try again. Taking turns on a lock is far quicker."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        return _write_lock()
    return contextlib.nullcontext()


_write_lock = per_process(threading.Lock)


def _cursor(connection: Any) -> Any:
    """A cursor. Our PostgreSQL backend offers one that uses prepared statements."""
    if hasattr(connection, "preparing_cursor"):
        return connection.preparing_cursor()
    return connection.cursor()


@functools.cache
def _fields(model: type[models.Model]) -> dict[str, Any]:
    return {field.attname: field for field in model._meta.concrete_fields}


@functools.cache
def _insert_sql(model: type[models.Model], names: tuple[str, ...]) -> str:
    blanks = ", ".join(["%s"] * len(names))
    return f'INSERT INTO "{model._meta.db_table}" ({", ".join(_columns(model, names))}) VALUES ({blanks})'


@functools.cache
def _update_sql(model: type[models.Model], names: tuple[str, ...], conditions: tuple[str, ...]) -> str:
    changes = [f"{column} = %s" for column in _columns(model, names)]
    matches = [f"{column} = %s" for column in _columns(model, conditions)]
    return f'UPDATE "{model._meta.db_table}" SET {", ".join(changes)} WHERE {" AND ".join(matches)}'


def _columns(model: type[models.Model], names: tuple[str, ...]) -> list[str]:
    return [f'"{_fields(model)[name].column}"' for name in names]
