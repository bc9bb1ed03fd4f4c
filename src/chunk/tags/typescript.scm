; An overload or an interface's method has no body.
(function_signature name: (_) @name) @definition.declaration
(method_signature name: (_) @name) @definition.declaration

(type_alias_declaration name: (_) @name) @definition.type
(enum_declaration name: (_) @name) @definition.type
(internal_module name: (_) @name) @definition.module
(interface_body (property_signature name: (_) @name) @definition.field)
(enum_body name: (_) @name @definition.variant)
(enum_assignment name: (_) @name) @definition.variant
