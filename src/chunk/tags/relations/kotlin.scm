(call_expression . (_) @call)
; The grammar takes a generic call with one argument for two comparisons.
(binary_expression left: (binary_expression left: (_) @call "<") ">" right: (parenthesized_expression))

(delegation_specifier [(user_type) @base (_ (user_type) @base)])
