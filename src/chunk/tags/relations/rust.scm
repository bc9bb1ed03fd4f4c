(call_expression function: (_) @call)
(macro_invocation macro: (_) @call)
; A macro's arguments are only tokens.
(token_tree (identifier) @call . (token_tree . "(") @arguments)

((impl_item trait: (_) @base) @_block (#not-match? @_block "^impl(<[^{]*>)? *!"))
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @base))
(attribute (identifier) @_name arguments: (token_tree (identifier) @base) (#eq? @_name "derive"))
(token_tree (identifier) @_name . (token_tree (identifier) @base) (#eq? @_name "derive"))
