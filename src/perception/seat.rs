//! Telling the driver from the passenger, and following them from frame to frame.
//!
//! Pictures of a right-hand-drive car are mirrored before they get here, so a driver whose side is
//! known sits on the car's left: to the right in a camera that looks back, to the left in one that
//! looks ahead.

use super::Presence;
use crate::View;
use crate::frame::Rect;

/// A second person counts once seen in this many frames running, as a false detection rarely is.
const FRAMES_TO_COUNT: u32 = 3;
/// A passenger's place is remembered for this many frames in which the driver is seen alone.
const FRAMES_TO_FORGET: u32 = 300;
/// With the side known, somebody first seen alone this far to the other side is the passenger.
const PASSENGER_SHARE: f32 = 0.35;

/// What a camera remembers of who sits where.
#[derive(Clone, Debug)]
pub(crate) struct Seat {
    view: View,
    side_known: bool,
    driver: Option<Rect>,
    passenger: Option<Rect>,
    frames_in_company: u32,
    frames_alone: u32,
}

impl Seat {
    /// For a camera that has seen nothing yet.
    pub(crate) fn new(view: View, side_known: bool) -> Self {
        Self { view, side_known, driver: None, passenger: None, frames_in_company: 0, frames_alone: 0 }
    }

    /// Which of the `heads` in a picture `width` wide is the driver's, or why none is.
    pub(super) fn choose(&mut self, heads: &[Rect], width: f32) -> Result<usize, Presence> {
        self.frames_in_company = if heads.len() > 1 { self.frames_in_company.saturating_add(1) } else { 0 };
        let index = match heads {
            [] => return Err(Presence::Absent),
            [head] => self.accept_alone(head, width).map(|()| 0)?,
            _ => self.choose_in_company(heads, width)?,
        };
        self.driver = Some(heads[index]);
        Ok(index)
    }

    /// From 0 at the passenger's edge of the picture to 1 at the driver's.
    fn towards_driver(&self, head: &Rect, width: f32) -> f32 {
        let share = head.centre().x / width;
        if self.view == View::Shoulder { 1.0 - share } else { share }
    }

    fn is_passenger(&self, head: &Rect) -> bool {
        let distance = |seat: Rect| seat.centre().distance(head.centre());
        self.passenger.is_some_and(|passenger| {
            distance(passenger) < self.driver.map_or(1.5 * passenger.size(), distance)
        })
    }

    fn accept_alone(&mut self, head: &Rect, width: f32) -> Result<(), Presence> {
        if self.side_known {
            // A side camera can be anywhere along the car, so its picture has no passenger's half.
            let elsewhere = self.view != View::Side && self.towards_driver(head, width) < PASSENGER_SHARE;
            let followed = self
                .driver
                .is_some_and(|driver| driver.centre().distance(head.centre()) < 1.5 * driver.size());
            if self.is_passenger(head) || (elsewhere && !followed) {
                return Err(Presence::Absent);
            }
        } else if self.passenger.is_some()
            && self.frames_alone < FRAMES_TO_FORGET
            && (self.driver.is_none() || self.is_passenger(head))
        {
            // If it was never clear who drives, the one who stays is eventually taken to.
            self.frames_alone += u32::from(self.driver.is_none());
            return Err(Presence::Ambiguous);
        }
        self.frames_alone = self.frames_alone.saturating_add(1);
        self.passenger = self.passenger.filter(|_| self.frames_alone < FRAMES_TO_FORGET);
        Ok(())
    }

    fn choose_in_company(&mut self, heads: &[Rect], width: f32) -> Result<usize, Presence> {
        let best = |rank: &dyn Fn(&Rect) -> f32| {
            (0..heads.len()).max_by(|&a, &b| rank(&heads[a]).total_cmp(&rank(&heads[b]))).unwrap_or(0)
        };
        let followed = self.driver.map(|driver| best(&|head| -driver.centre().distance(head.centre())));
        if let Some(followed) =
            followed.filter(|_| self.frames_in_company < FRAMES_TO_COUNT && self.passenger.is_none())
        {
            return Ok(followed);
        }

        let outermost = best(&|head| self.towards_driver(head, width));
        let driver = if self.side_known { outermost } else { followed.unwrap_or(outermost) };
        if self.side_known && self.is_passenger(&heads[driver]) && self.driver.is_some() {
            return Err(Presence::Absent);
        }
        self.passenger =
            Some(heads[best(&|head| if *head == heads[driver] { f32::MIN } else { head.size() })]);
        self.frames_alone = 0;
        if self.side_known { Ok(driver) } else { Err(Presence::Ambiguous) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Point;

    fn head(x: f32, size: f32) -> Rect {
        Rect::around(Point::new(x, 200.0), size, size)
    }

    /// The choice after a second of these heads.
    fn watch(seat: &mut Seat, heads: &[Rect]) -> Result<usize, Presence> {
        (0..10).map(|_| seat.choose(heads, 1000.0)).last().unwrap()
    }

    #[test]
    fn the_driver_is_judged_not_a_larger_passenger_who_then_stays_alone() {
        let (driver, passenger) = (head(700.0, 90.0), head(400.0, 160.0));
        for view in [View::Front, View::Side] {
            let mut seat = Seat::new(view, true);
            assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));
            assert!((0..100).all(|_| watch(&mut seat, &[passenger]) == Err(Presence::Absent)));
            assert_eq!(watch(&mut seat, &[passenger, head(200.0, 70.0)]), Err(Presence::Absent));
            assert_eq!(watch(&mut seat, &[driver]), Ok(0));
        }
    }

    #[test]
    fn from_behind_the_driver_is_on_the_left() {
        assert_eq!(
            watch(&mut Seat::new(View::Shoulder, true), &[head(800.0, 200.0), head(300.0, 90.0)]),
            Ok(1)
        );
    }

    #[test]
    fn a_passenger_who_got_in_first_is_not_the_driver() {
        let (driver, passenger) = (head(750.0, 90.0), head(250.0, 90.0));
        let mut seat = Seat::new(View::Front, true);
        assert_eq!(watch(&mut seat, &[passenger]), Err(Presence::Absent));
        assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));

        let mut seat = Seat::new(View::Side, true);
        watch(&mut seat, &[passenger]).unwrap();
        assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));
    }

    #[test]
    fn with_no_side_two_people_are_ambiguous_even_while_one_is_missed() {
        let mut seat = Seat::new(View::Front, false);
        let (a, b) = (head(700.0, 90.0), head(300.0, 90.0));
        assert_eq!(seat.choose(&[a, b], 1000.0), Err(Presence::Ambiguous));
        assert_eq!(watch(&mut seat, &[a]), Err(Presence::Ambiguous));
        assert_eq!(watch(&mut seat, &[b]), Err(Presence::Ambiguous));
        assert_eq!((0..30).map(|_| watch(&mut seat, &[a])).last(), Some(Ok(0)));
    }

    #[test]
    fn a_brief_false_detection_does_not_lose_the_driver() {
        for side_known in [false, true] {
            let mut seat = Seat::new(View::Front, side_known);
            watch(&mut seat, &[head(500.0, 90.0)]).unwrap();
            assert_eq!(seat.choose(&[head(900.0, 90.0), head(505.0, 90.0)], 1000.0), Ok(1));
        }
    }
}
