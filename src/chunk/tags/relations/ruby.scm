(call method: (_) @call)
; A call needs no brackets, so every name is one unless it is a variable's.
(identifier) @call.bare
(_ name: (identifier) @variable)
(assignment left: (identifier) @variable)
(operator_assignment left: (identifier) @variable)
(for pattern: (identifier) @variable)
(method_parameters (identifier) @variable)
(block_parameters (identifier) @variable)
(lambda_parameters (identifier) @variable)
(destructured_parameter (identifier) @variable)
(left_assignment_list (identifier) @variable)
(rest_assignment (identifier) @variable)
(exception_variable (identifier) @variable)

(superclass (_) @base)
((call !receiver method: (_) @_method arguments: (argument_list [(constant) (scope_resolution)] @base))
  (#any-of? @_method "include" "prepend" "extend"))
