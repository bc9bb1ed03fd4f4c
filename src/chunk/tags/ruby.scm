(comment) @comment

(assignment left: (constant) @name) @definition.constant
