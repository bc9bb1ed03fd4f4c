[(line_comment) (block_comment)] @comment

(enum_declaration name: (_) @name) @definition.type
(record_declaration name: (_) @name) @definition.type
(annotation_type_declaration name: (_) @name) @definition.interface
(constructor_declaration name: (_) @name) @definition.method
(field_declaration declarator: (variable_declarator name: (_) @name)) @definition.field
(constant_declaration declarator: (variable_declarator name: (_) @name)) @definition.constant
(enum_constant name: (_) @name) @definition.variant
