(new_expression type: (_) @call)
(base_class_clause (_) @base)
