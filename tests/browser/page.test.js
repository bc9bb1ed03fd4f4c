// The page, used as a person would use it. The suites share one browser.

import "./suites/reading.js";
import "./suites/place.js";
import "./suites/asking.js";
import "./suites/answers.js";
import "./suites/formats.js";
import "./suites/chinese.js";
import "./suites/memory.js";
import "./suites/status.js";
import "./suites/tools.js";
import "./suites/accessibility.js";
