; The grammar takes a subscript, and `defer`, for calls.
((call_expression (_) @call . (call_suffix) @_suffix) (#not-match? @_suffix "^\\[") (#not-eq? @call "defer"))
(constructor_expression constructed_type: (_) @call)

(inheritance_specifier inherits_from: (_) @base)
