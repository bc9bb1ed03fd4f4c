[(line_comment) (block_comment)] @comment

(class_declaration name: (_) @name) @definition.class
(object_declaration name: (_) @name) @definition.class
(type_alias type: (identifier) @name) @definition.type
(function_declaration name: (_) @name) @definition.function
(property_declaration (variable_declaration (identifier) @name)) @definition.variable
(class_parameter ["val" "var"] . (identifier) @name) @definition.field
(enum_entry (identifier) @name) @definition.variant
