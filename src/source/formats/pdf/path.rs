//! The shapes that a page paints. Only their straight lines matter: the borders of tables, and strikes.

use super::check_boxes::is_box;
use super::geometry::{Bounds, Matrix, Point, Rule};

/// In points. Word and TeX draw a line as a filled rectangle, and a thicker one is shading.
const THICKEST_RULE: f32 = 3.0;
const SIDES_OF_BOX: usize = 4;

#[derive(Default)]
pub struct Path {
    edges: Vec<Rule>,
    subpaths: Vec<Bounds>,
    start: Point,
    current: Point,
    pub curves: usize,
}

impl Path {
    /// Follows an operator if it is one that builds a path.
    pub fn build(&mut self, operator: &str, operands: &[f32], to_page: Matrix) {
        match (operator, operands) {
            ("m", &[x, y]) => self.move_to(to_page.point(x, y)),
            ("l", &[x, y]) => self.line_to(to_page.point(x, y)),
            ("h" | "s" | "b" | "b*", _) => self.line_to(self.start),
            // A curve stays among its control points.
            ("c" | "v" | "y", _) => {
                self.curves += 1;
                operands.as_chunks::<2>().0.iter().for_each(|&[x, y]| self.reach(to_page.point(x, y)));
            }
            ("re", &[x, y, width, height]) => {
                self.move_to(to_page.point(x, y));
                for (x, y) in [(x + width, y), (x + width, y + height), (x, y + height), (x, y)] {
                    self.line_to(to_page.point(x, y));
                }
            }
            _ => {}
        }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.subpaths.iter().copied().reduce(Bounds::union)
    }

    /// The outlines that are as large as a check box, and as square.
    pub fn small_squares(&self) -> impl Iterator<Item = Bounds> {
        let is_straight = |Rule(from, to): &Rule| from.x == to.x || from.y == to.y;
        let is_outline = self.edges.iter().filter(|edge| is_straight(edge)).count() >= SIDES_OF_BOX;
        self.subpaths.iter().copied().filter(move |&bounds| is_outline && is_box(bounds))
    }

    pub fn stroked(self) -> Vec<Rule> {
        self.edges
    }

    pub fn filled(self) -> Vec<Rule> {
        let as_rule = |Bounds { low, high }| {
            let (width, height) = (high.x - low.x, high.y - low.y);
            let (x, y) = (low.x + width / 2.0, low.y + height / 2.0);
            (width.min(height) <= THICKEST_RULE).then_some(match width > height {
                true => Rule(Point { y, ..low }, Point { y, ..high }),
                false => Rule(Point { x, ..low }, Point { x, ..high }),
            })
        };
        self.subpaths.into_iter().filter_map(as_rule).collect()
    }

    fn move_to(&mut self, point: Point) {
        self.subpaths.push(Bounds::around(point, 0.0));
        (self.start, self.current) = (point, point);
    }

    fn line_to(&mut self, point: Point) {
        self.edges.push(Rule(self.current, point));
        self.reach(point);
    }

    fn reach(&mut self, point: Point) {
        if let Some(subpath) = self.subpaths.last_mut() {
            *subpath = subpath.union(Bounds::around(point, 0.0));
        }
        self.current = point;
    }
}
