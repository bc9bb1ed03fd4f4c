//! Places on a page, in points. `y` grows upward.

#[derive(Clone, Copy, Default)]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

/// A straight line that is drawn on the page.
#[derive(Clone, Copy)]
pub struct Rule(pub Point, pub Point);

/// A transformation, as PDF writes it: `a b c d e f`.
#[derive(Clone, Copy)]
pub struct Matrix(pub [f32; 6]);

/// An upright rectangle.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Point {
    pub fn length(self) -> f32 {
        self.x.hypot(self.y)
    }
}

impl Matrix {
    pub const IDENTITY: Self = Self::translation(0.0, 0.0);

    pub const fn translation(x: f32, y: f32) -> Self {
        Self([1.0, 0.0, 0.0, 1.0, x, y])
    }

    pub fn rotation(degrees: f32) -> Self {
        let (sin, cos) = degrees.to_radians().sin_cos();
        Self([cos, sin, -sin, cos, 0.0, 0.0])
    }

    pub fn then(self, outer: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let (across, up, origin) = (outer.vector(a, b), outer.vector(c, d), outer.point(e, f));
        Self([across.x, across.y, up.x, up.y, origin.x, origin.y])
    }

    pub fn point(self, x: f32, y: f32) -> Point {
        let moved = self.vector(x, y);
        Point { x: moved.x + self.0[4], y: moved.y + self.0[5] }
    }

    /// A direction or a distance, which no translation changes.
    pub fn vector(self, x: f32, y: f32) -> Point {
        let [a, b, c, d, ..] = self.0;
        Point { x: a * x + c * y, y: b * x + d * y }
    }
}

impl Bounds {
    pub fn around(centre: Point, radius: f32) -> Self {
        let corner = |offset: f32| Point { x: centre.x + offset, y: centre.y + offset };
        Self { low: corner(-radius), high: corner(radius) }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: Point { x: self.low.x.min(other.low.x), y: self.low.y.min(other.low.y) },
            high: Point { x: self.high.x.max(other.high.x), y: self.high.y.max(other.high.y) },
        }
    }

    /// Inside out where the two are apart, and then it touches nothing.
    pub fn intersection(self, other: Self) -> Self {
        Self {
            low: Point { x: self.low.x.max(other.low.x), y: self.low.y.max(other.low.y) },
            high: Point { x: self.high.x.min(other.high.x), y: self.high.y.min(other.high.y) },
        }
    }

    pub fn area(self) -> f32 {
        (self.high.x - self.low.x).max(0.0) * (self.high.y - self.low.y).max(0.0)
    }

    pub fn holds(self, point: Point) -> bool {
        self.touches(Self::around(point, 0.0))
    }

    pub fn touches(self, other: Self) -> bool {
        let Self { low, high } = self.intersection(other);
        low.x <= high.x && low.y <= high.y
    }
}

impl From<unpdf::parser::backend::PageBox> for Bounds {
    fn from(area: unpdf::parser::backend::PageBox) -> Self {
        Self { low: Point { x: area.llx, y: area.lly }, high: Point { x: area.urx, y: area.ury } }
    }
}
