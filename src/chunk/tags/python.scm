(comment) @comment
(decorator) @attribute
(expression_statement (string) @docstring)

(class_definition body: (block (expression_statement (assignment left: (identifier) @name) @definition.field)))
