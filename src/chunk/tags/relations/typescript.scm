(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
