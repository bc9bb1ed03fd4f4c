((invocation_expression function: (_) @call) (#not-eq? @call "nameof"))
(object_creation_expression type: (_) @call)

(base_list (_) @base)
(primary_constructor_base_type type: (_) @base)
