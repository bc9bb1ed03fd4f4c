(comment) @comment

; The grammar tags a function's declarator, which a prototype has too.
(function_definition declarator: (_) @name) @definition.function
(type_definition declarator: (_) @name) @definition.type
(function_declarator declarator: (identifier) @name) @definition.declaration

(enum_specifier name: (_) @name !body) @ignore
(union_specifier name: (_) @name !body) @ignore
(union_specifier name: (_) @name body: (_)) @definition.type

(preproc_function_def name: (_) @name) @definition.macro
(preproc_def name: (_) @name value: (_)) @definition.constant
(enumerator name: (_) @name) @definition.variant
(field_declaration declarator: (_) @name) @definition.field
(translation_unit (declaration declarator: (_) @name) @definition.variable)
(preproc_if (declaration declarator: (_) @name) @definition.variable)
(preproc_ifdef (declaration declarator: (_) @name) @definition.variable)
