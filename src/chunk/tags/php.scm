(comment) @comment

(namespace_definition name: (_) @name !body) @ignore
(enum_declaration name: (_) @name) @definition.type
(enum_case name: (_) @name) @definition.variant
(const_element . (name) @name) @definition.constant
