; These come before the patterns for C.
(template_parameter_list) @attribute

(function_definition declarator: (_) @name) @definition.function
(function_declarator declarator: [(field_identifier) (qualified_identifier)] @name) @definition.declaration
(class_specifier name: (_) @name !body) @ignore
(class_specifier name: (template_type) @name) @definition.class
(struct_specifier name: [(template_type) (qualified_identifier)] @name body: (_)) @definition.type
(alias_declaration name: (_) @name) @definition.type
(concept_definition name: (_) @name) @definition.interface
(namespace_definition name: (_) @name) @definition.module
