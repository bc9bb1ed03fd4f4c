((call_expression function: (_) @call) (#not-match? @call "^(static|dynamic|const|reinterpret)_cast"))
