(comment) @comment

(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @receiver))
  name: (_) @name) @definition.method
(type_spec name: (_) @name type: (interface_type)) @definition.interface
(type_alias name: (_) @name) @definition.type
(method_elem name: (_) @name) @definition.declaration
(field_declaration (field_identifier) @name) @definition.field
(const_spec (identifier) @name) @definition.constant
(var_spec (identifier) @name) @definition.variable
