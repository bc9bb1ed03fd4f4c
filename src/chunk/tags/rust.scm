[(line_comment) (block_comment)] @comment
(attribute_item) @attribute

(impl_item trait: (_) @trait type: (_) @name) @definition.implementation
(impl_item type: (_) @name) @definition.implementation
(mod_item name: (_) @name !body) @definition.declaration
(function_signature_item name: (_) @name) @definition.declaration
(const_item name: (_) @name) @definition.constant
(static_item name: (_) @name) @definition.variable
(enum_variant name: (_) @name) @definition.variant
(field_declaration name: (_) @name) @definition.field

(use_declaration
  (visibility_modifier)
  argument: [
    (scoped_identifier name: (identifier) @name)
    (use_as_clause alias: (identifier) @name)
    (scoped_use_list
      list: (use_list [
        (identifier) @name
        (scoped_identifier name: (identifier) @name)
        (scoped_use_list list: (use_list (identifier) @name))
      ]))
  ]) @definition.export
