(comment) @comment
(decorator) @attribute

(method_definition name: (_) @name) @definition.method
(assignment_expression
  left: (member_expression) @name
  right: [(arrow_function) (function_expression) (generator_function)]) @definition.function
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)]) @definition.function
(class_body (_ [(property_identifier) (private_property_identifier)] @name value: (arrow_function)) @definition.method)
(class_body (_ [(property_identifier) (private_property_identifier)] @name !parameters) @definition.field)

; A module's own variables, but not what it imports.
(program (_ (variable_declarator name: (identifier) @name value: (_) @value) @definition.variable)
  (#not-match? @value "^require\\("))
(export_statement declaration: (_ (variable_declarator name: (identifier) @name) @definition.variable))

(export_statement (export_clause (export_specifier (identifier) @name .) @definition.export) source: (_))
