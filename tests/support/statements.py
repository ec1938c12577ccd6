"""What can be told of a statement without the engine that it is written for."""

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope


def parsed(sql, dialect):
    """Fails on what is not that dialect, and on correlated subqueries, of which analytic engines run only some."""
    tree = sqlglot.parse_one(sql, dialect)
    assert not isinstance(tree, exp.Command), sql
    reserved = sqlglot.Dialect.get_or_raise(dialect).generator_class.RESERVED_KEYWORDS
    for name in tree.find_all(exp.Identifier):
        is_parameter = isinstance(name.parent, exp.Parameter)
        assert name.quoted or is_parameter or name.name.lower() not in reserved, f"{name} is reserved: {sql}"
    for scope in traverse_scope(tree):
        outer = [column for column in scope.columns if column.table and column.table not in scope.sources]
        assert not (scope.is_subquery and outer), f"correlated subquery: {sql}"
    return tree
