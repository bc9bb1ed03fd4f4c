(comment) @comment

(struct_declaration name: (_) @name) @definition.type
(record_declaration name: (_) @name) @definition.type
(enum_declaration name: (_) @name) @definition.type
(delegate_declaration name: (_) @name) @definition.type
(constructor_declaration name: (_) @name) @definition.method
(local_function_statement name: (_) @name) @definition.function
(namespace_declaration name: (qualified_name) @name) @definition.module
(file_scoped_namespace_declaration name: (_) @name) @ignore
(property_declaration name: (_) @name) @definition.field
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @definition.field
(enum_member_declaration name: (_) @name) @definition.variant
