//! The ARM API and the portal, two faces of the controller.
