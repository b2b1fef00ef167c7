//! The icon in the tray, and its menu.

use std::sync::Arc;

use egui::epaint::{ClippedShape, TessellationOptions, Tessellator};
use egui::{Color32, Rect, Shape, Vec2};
use egui_winit::winit::dpi::PhysicalPosition;
use egui_winit::winit::event_loop::EventLoopProxy;
use tray_icon::menu::{Menu, MenuEvent, MenuItem, PredefinedMenuItem};
use tray_icon::{MouseButton, MouseButtonState, TrayIcon, TrayIconBuilder, TrayIconEvent};

use super::{Failure, NAME, Signal};
use crate::look::icon::Icon;
use crate::look::rgb;
use crate::{Mood, Raster};

pub(super) const SIDE: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    Open,
    Restart,
    EmergencyStop,
    Quit,
}

const MENU: [(Order, &str); 4] = [
    (Order::Open, "Open Hermes-Relay"),
    (Order::Restart, "Restart daemon"),
    (Order::EmergencyStop, "Emergency stop"),
    (Order::Quit, "Quit (the daemon keeps running)"),
];

pub(super) struct StatusIcon {
    icon: TrayIcon,
    mood: Mood,
}

impl StatusIcon {
    pub(super) fn new(mood: Mood, proxy: &EventLoopProxy<Signal>) -> Result<Self, Failure> {
        let menu = Menu::new();
        for (order, label) in MENU {
            if matches!(order, Order::Restart | Order::Quit) {
                menu.append(&PredefinedMenuItem::separator())?;
            }
            menu.append(&MenuItem::with_id(label, label, true, None))?;
        }
        let (clicks, orders) = (proxy.clone(), proxy.clone());
        TrayIconEvent::set_event_handler(Some(move |event| {
            if let TrayIconEvent::Click {
                position,
                button: MouseButton::Left,
                button_state: MouseButtonState::Up,
                ..
            } = event
            {
                _ = clicks
                    .send_event(Signal::Click(PhysicalPosition::new(position.x as i32, position.y as i32)));
            }
        }));
        MenuEvent::set_event_handler(Some(Arc::new(move |event: MenuEvent| {
            let chosen = MENU.into_iter().find(|(_, label)| event.id == *label);
            chosen.map(|(order, _)| orders.send_event(Signal::Order(order)));
        })));
        let builder = TrayIconBuilder::new()
            .with_id("hermes-relay")
            .with_menu(Box::new(menu))
            .with_menu_on_left_click(false);
        Ok(Self { icon: builder.with_icon(image(mood)?).with_tooltip(tooltip(mood)).build()?, mood })
    }

    pub(super) fn set(&mut self, mood: Mood) -> Result<(), Failure> {
        if std::mem::replace(&mut self.mood, mood) != mood {
            self.icon.set_icon(Some(image(mood)?))?;
            self.icon.set_tooltip(Some(tooltip(mood)))?;
        }
        Ok(())
    }

    /// Its middle, on the desktops that tell.
    pub(super) fn position(&self) -> Option<PhysicalPosition<i32>> {
        let tray_icon::Rect { position, size } = self.icon.rect().filter(|rect| rect.size.width > 0)?;
        Some(PhysicalPosition::new(
            position.x as i32 + size.width as i32 / 2,
            position.y as i32 + size.height as i32 / 2,
        ))
    }
}

fn tooltip(mood: Mood) -> String {
    let state = ["not connected", "connected", "reconnecting", "waiting for you", "controlling the screen"];
    format!("{NAME}: {}", state[mood as usize])
}

fn image(mood: Mood) -> Result<tray_icon::Icon, Failure> {
    Ok(tray_icon::Icon::from_rgba(pixels(mood), SIDE, SIDE)?)
}

/// Each state differs in shape as well as in colour, on a tile that shows against a light or a dark bar.
pub(super) fn pixels(mood: Mood) -> Vec<u8> {
    let (tile, symbol, ink) = match mood {
        Mood::Stopped => (rgb(0x74747f), Icon::PAUSE, Color32::WHITE),
        Mood::Connected => (rgb(0x585be6), Icon::MARK, Color32::WHITE),
        Mood::Reconnecting => (rgb(0x74747f), Icon::RETRY, Color32::WHITE),
        Mood::Waiting => (rgb(0xf5b335), Icon::EXCLAIM, rgb(0x1a1a21)),
        Mood::Controlling => (rgb(0xd9363e), Icon::POINTER, Color32::WHITE),
    };
    let whole = Rect::from_min_size(egui::Pos2::ZERO, Vec2::splat(SIDE as f32));
    let shapes = [Shape::rect_filled(whole.shrink(2.0), 15.0, tile)].into_iter().chain(symbol.shapes(
        whole.shrink(8.0),
        3.4,
        ink,
    ));
    let shapes = shapes.map(|shape| ClippedShape::new(whole, shape)).collect();
    let meshes =
        Tessellator::new(1.0, TessellationOptions::default(), [1, 1], Vec::new()).tessellate_shapes(shapes);
    let image = Raster::default().draw([SIDE as usize; 2], 1.0, Color32::TRANSPARENT, &meshes);
    image.pixels().iter().flat_map(Color32::to_srgba_unmultiplied).collect()
}
