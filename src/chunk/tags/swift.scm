; The grammar's own query gives a member the extent of its whole class, and takes a second to compile.
[(comment) (multiline_comment)] @comment

(class_declaration declaration_kind: "extension") @definition.implementation
(class_declaration) @definition.class
(protocol_declaration) @definition.interface
(typealias_declaration) @definition.type
[(function_declaration) (init_declaration)] @definition.function
(protocol_function_declaration) @definition.declaration
(property_declaration (pattern (simple_identifier) @name)) @definition.variable
(enum_entry name: (_) @name) @definition.variant
